import { setTimeout as sleep } from 'node:timers/promises';
import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { intervalMs, missedTurn, toleranceMs, type Rate } from '../../lib/policy/limiter.ts';
import type { Database } from '../../lib/store/database.ts';
import {
	databaseNow,
	delayTurns,
	reviewTurns,
	takeTurns,
	type Turn,
} from '../../lib/store/turns.ts';
import { auditRoute } from './audit.ts';
import { endOf, runInParts, sizeOf, type Backlog, type Lane } from './backlog.ts';
import { checkWiringField, keyField, limiterField, maxWaitField, readLimiter } from './fields.ts';
import { checkParts } from './wiring.ts';

const callsField: INodeProperties = {
	displayName: 'Calls',
	name: 'calls',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 1_000_000_000, numberPrecision: 0 },
	default: 5,
	description: 'How many items may go in each period',
};

const periodField: INodeProperties = {
	displayName: 'Period (Seconds)',
	name: 'periodSeconds',
	type: 'number',
	typeOptions: { minValue: 0.001, maxValue: 2_678_400 },
	default: 1,
	description: 'The time over which those calls are spread evenly',
};

const burstField: INodeProperties = {
	displayName: 'Burst',
	name: 'burst',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 10_000, numberPrecision: 0 },
	default: 1,
	description:
		"How many items may go together after a quiet time. Each one above 1 may come on top of 'Calls' in a period.",
};

export const rateFields = [
	limiterField,
	callsField,
	periodField,
	keyField,
	optionsOf(burstField, maxWaitField, checkWiringField),
];

interface Pace {
	rate: Rate;
	turn?: Turn;
	missed?: number;
}
type Due = Lane<Pace> & { turn: Turn };

/** A turn is reviewed this long before it comes, which is how soon a pause takes hold. */
const LEAD_MS = 25;
/** A process that is always late must still get through. Its lateness then puts off the others. */
const MAX_MISSED = 2;

/** Gives a lane its turn, unless that comes too late. */
function assign(backlog: Backlog<Pace>, db: Database, lane: Lane<Pace>, turn?: Turn): void {
	lane.turn = turn;
	if (!turn) return;
	const waitMs = turn.at - databaseNow(db);
	if (turn.count === 0 || waitMs > Math.max(endOf(lane) - Date.now(), 0) + LEAD_MS)
		backlog.block(lane, Date.now() + waitMs, intervalMs(lane.rate));
}

async function takeMissing(backlog: Backlog<Pace>, db: Database): Promise<Set<Lane<Pace>>> {
	const lanes = backlog.waiting().filter(({ turn }) => !turn);
	if (lanes.length === 0) return new Set();
	const requests = lanes.map((lane) => ({
		...lane,
		wanted: sizeOf(lane),
		patienceMs: Math.max(endOf(lane) - Date.now(), 0),
	}));
	const turns = await takeTurns(db, requests);
	for (const lane of lanes) assign(backlog, db, lane, turns.get(lane.id));
	return new Set(lanes);
}

/**
 * The call leaves within the next few turns of the event loop. If n8n stalls in them, it reaches the
 * service late, and later calls must be put off or that period would hold one too many.
 */
async function reportLateness(db: Database, gone: Due[]): Promise<void> {
	for (let turn = 0; turn < 4; turn++) await sleep(3);
	const now = databaseNow(db);
	const late = gone
		.map(({ id, turn, rate }) => ({ id, turn, byMs: now - turn.at - toleranceMs(rate) }))
		.filter(({ byMs }) => byMs > 0);
	if (late.length > 0) await delayTurns(db, late);
}

/** Waits for the lanes whose turn is next. Returns none if their turns have changed meanwhile. */
async function nextDue(backlog: Backlog<Pace>, db: Database): Promise<Due[]> {
	const fresh = await takeMissing(backlog, db);
	const isNear = (lane: Lane<Pace>): lane is Due =>
		sizeOf(lane) > 0 && lane.turn !== undefined && lane.turn.at <= databaseNow(db) + LEAD_MS;
	const lanes = backlog.waiting();
	const near = lanes.filter(isNear);
	if (near.length === 0) {
		const soonest = lanes.reduce((at, { turn }) => Math.min(at, turn?.at ?? 0), Infinity);
		if (lanes.length > 0) await backlog.sleep(soonest - LEAD_MS - databaseNow(db));
		return [];
	}
	const stale = near.filter((lane) => !fresh.has(lane));
	if (stale.length > 0) {
		const turns = await reviewTurns(db, stale);
		for (const lane of stale) assign(backlog, db, lane, turns.get(lane.id));
	}
	const due = near.filter(isNear);
	const waitMs = due.reduce((at, { turn }) => Math.max(at, turn.at), 0) - databaseNow(db);
	if (waitMs > 0) await backlog.sleep(waitMs);
	return due;
}

async function admit(backlog: Backlog<Pace>, db: Database): Promise<void> {
	const gone: Due[] = [];
	while (gone.length === 0 && backlog.waiting().length > 0) {
		for (const lane of await nextDue(backlog, db)) {
			const { id, name, rate, turn, missed = 0 } = lane;
			const retake = missed < MAX_MISSED && missedTurn(rate, databaseNow(db) - turn.at);
			if (!retake) {
				gone.push({ ...lane });
				backlog.allow(lane, turn.count, { permit: { id, name } });
			}
			Object.assign(lane, { turn: undefined, missed: retake ? missed + 1 : 0 });
		}
	}
	const { logger } = backlog.batch.context;
	reportLateness(db, gone).catch((error: Error) =>
		logger.warn(`Throttle could not report a late call: ${error.message}`),
	);
}

export async function limitRate(batch: Batch): Promise<void> {
	const { parameters } = batch;
	await runInParts<Pace>(batch, {
		read: (index) => ({
			...readLimiter(parameters, 'rate', index),
			rate: {
				calls: parameters.field(callsField).number(index),
				periodSeconds: parameters.field(periodField).number(index),
				burst: parameters.option(burstField).number(index),
			},
		}),
		check({ state }) {
			if (!parameters.option(checkWiringField).boolean()) return;
			auditRoute(batch);
			if (!state && batch.items.length > 1) checkParts(batch);
		},
		admit,
	});
}
