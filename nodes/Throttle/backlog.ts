import { setTimeout as sleep } from 'node:timers/promises';
import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import { Agenda, indexesIn, isSequel, narrowInput, type Line } from '../../lib/n8n/agenda.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import type { Note } from '../../lib/n8n/notes.ts';
import { whenDue } from '../../lib/n8n/upkeep.ts';
import { lastStart, type Limiter } from '../../lib/policy/limiter.ts';
import { Problem } from '../../lib/policy/problem.ts';
import type { Database } from '../../lib/store/database.ts';
import { pruneLimiters } from '../../lib/store/limiters.ts';
import { maxWaitField } from './fields.ts';
import { ALLOWED, BLOCKED } from './wiring.ts';

/** The items of one batch that wait on one limiter and key, in order. */
export type Lane<Settings> = Limiter &
	Settings &
	Line & {
		waitUntil: number;
		/** After this, not even a free limiter lets them go, as their claims may pass to someone else. */
		startBy?: number;
	};

interface State<Settings> {
	lanes: Array<Lane<Settings>>;
	blocked: Array<Line & { message: string; retryAt: number; stepMs: number }>;
	/** The notes on the items that the run before allowed. */
	notes?: Note[];
}

export interface Gate<Settings> {
	read(index: number): Limiter & Settings;
	/** Called on every run. Throws if the canvas does not suit these lanes. */
	check(agenda: Agenda, lanes: Array<Lane<Settings>>): void;
	/** Waits until it has let some items go, or none is left. */
	admit(backlog: Backlog<Settings>, db: Database): Promise<void>;
}

export const sizeOf = ({ indexes, gone }: Line) => indexes.length - gone;
export const endOf = ({ waitUntil, startBy = Infinity }: Lane<unknown>) =>
	Math.min(waitUntil, startBy);

/** What is left of a batch, during one of the runs that it takes to let it go. */
export class Backlog<Settings> {
	readonly batch: Batch;
	readonly agenda: Agenda;
	/** The notes on the part that went last, whose work is over by now. */
	readonly earlierNotes: Note[];
	readonly #state: State<Settings>;

	constructor(batch: Batch, agenda: Agenda, state: State<Settings>) {
		this.batch = batch;
		this.agenda = agenda;
		this.earlierNotes = state.notes ?? [];
		this.#state = state;
		state.notes = [];
	}

	/** The lanes that still wait. Those whose claims are about to end are blocked first. */
	waiting(): Array<Lane<Settings>> {
		const now = Date.now();
		for (const lane of this.#state.lanes) if (now > (lane.startBy ?? now)) this.block(lane, now);
		return (this.#state.lanes = this.#state.lanes.filter(sizeOf));
	}

	allow(lane: Lane<Settings>, count: number, note: Note): void {
		this.#state.notes!.push(note);
		for (const index of this.#take(lane, count)) this.batch.pass(ALLOWED, index, undefined, note);
	}

	/** Gives up on a lane. Its items are told to come back from `retryAt` on, `stepMs` apart. */
	block(lane: Lane<Settings>, retryAt: number, stepMs = 0): void {
		const bound = endOf(lane) < lane.waitUntil ? "the lease of the item's claim" : "'Max Wait'";
		const message = `The limiter "${lane.name}" had no room within ${bound}`;
		const indexes = this.#take(lane, Infinity);
		if (indexes.length > 0)
			this.#state.blocked.push({ indexes, gone: 0, message, retryAt, stepMs });
	}

	/** Ends at once when the execution is stopped. */
	async sleep(ms: number): Promise<void> {
		const signal = this.batch.context.getExecutionCancelSignal();
		await sleep(Math.max(Math.ceil(ms), 0), undefined, { signal });
	}

	#take(lane: Lane<Settings>, count: number): number[] {
		const taken = lane.indexes.slice(lane.gone, lane.gone + count);
		lane.gone += taken.length;
		return taken;
	}
}

async function readLanes<Settings>(
	batch: Batch,
	gate: Gate<Settings>,
): Promise<Array<Lane<Settings>>> {
	const failures = new Failures(batch);
	const { lineage } = failures;
	failures.checkWired(BLOCKED, 'Blocked', false);
	const now = Date.now();
	const manual = batch.context.getMode() === 'manual';
	const entries = await batch.read((_, index) => ({
		settings: gate.read(index),
		waitMs: batch.parameters.option(maxWaitField).number(index) * 1000,
		leases: (manual ? [] : lineage.getClaims(lineage.input(index)))
			.filter(
				({ ref }) =>
					ref.state === 'pending' && !ClaimWatch.renewsLease(batch.context, getKeyId(ref)),
			)
			.flatMap(({ ref }) => Date.parse(ref.leaseUntil ?? '') || []),
	}));
	return [...Map.groupBy(entries, ({ settings }) => settings.id).values()].map((group) => {
		const lease = group.reduce((first, { leases }) => Math.min(first, ...leases), Infinity);
		return {
			...group[0]!.settings,
			indexes: group.map(({ index }) => index),
			gone: 0,
			waitUntil: now + group[0]!.waitMs,
			...(lease < Infinity && { startBy: lastStart(lease, now) }),
		};
	});
}

/** An unwired output drops its items in silence, which only suits a node that is still being tried out. */
function sendBlocked(batch: Batch, { blocked }: State<unknown>): void {
	const { name } = batch.context.getExecuteData().node;
	const wired = (output: number) =>
		getWorkflowGraph(batch.context).getOutgoing(name, output).length > 0;
	if (blocked[0] && wired(ALLOWED) && !wired(BLOCKED)) {
		const problem = new Problem(
			`${blocked[0].message}, and Blocked is not wired. Items not sent on: ${indexesIn(blocked).length}`,
			"Wire Blocked to Dead Letter Write or Backoff Wait, or raise 'Max Wait'",
			{ temporary: true },
		);
		if (batch.context.continueOnFail()) batch.warn(`${problem.message}. ${problem.advice}.`);
		throw problem;
	}
	const failures = new Failures(batch);
	for (const { indexes, message, retryAt, stepMs } of blocked.splice(0)) {
		for (const [at, index] of indexes.entries()) {
			const due = new Date(Math.ceil(retryAt + at * stepMs)).toISOString();
			failures.block(BLOCKED, index, { reason: 'throttled', message, retryAt: due });
		}
	}
}

/**
 * One run of a gate that lets its batch go in parts. A run that allows items sends out nothing else,
 * because another branch could run first and hold them up.
 */
export async function runInParts<Settings>(batch: Batch, gate: Gate<Settings>): Promise<void> {
	const { context } = batch;
	const agenda = new Agenda(context);
	const earlier = agenda.state as State<Settings> | undefined;
	const state = earlier ?? { lanes: await readLanes(batch, gate), blocked: [] };
	const lines = () => [...state.lanes, ...state.blocked];
	const left = () => lines().reduce((sum, line) => sum + sizeOf(line), 0);
	const before = left();
	const { name } = context.getExecuteData().node;
	try {
		gate.check(agenda, state.lanes);
		// Faults of single items go first, and so does work that the older execution order has put off.
		const yields = earlier
			? !agenda.isDepthFirst && !agenda.runsAfter(name).every(isSequel)
			: before < batch.items.length;
		if (!yields) {
			const db = await connect(context);
			await gate.admit(new Backlog(batch, agenda, state), db);
			whenDue(db, context.logger, 'limiter pruning', 600, [pruneLimiters]);
			if (left() === before) sendBlocked(batch, state);
		}
		if (left() > 0) agenda.runAgain(state, lines());
	} catch (fault) {
		// Items that left in earlier runs are done, and must not be reported with the rest.
		if (context.continueOnFail()) {
			for (const index of indexesIn(lines())) batch.fail(index, fault);
			return;
		}
		narrowInput(context, lines());
		throw fault;
	}
}
