import { randomUUID } from 'node:crypto';
import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import { pollMs } from '../../lib/policy/limiter.ts';
import { Problem } from '../../lib/policy/problem.ts';
import type { Database } from '../../lib/store/database.ts';
import { joinLines } from '../../lib/store/slots.ts';
import { endOf, runInParts, sizeOf, type Backlog, type Lane } from './backlog.ts';
import { checkWiringField, keyField, limiterField, maxWaitField, readLimiter } from './fields.ts';
import { Holdings, slotAt, type Slot } from './holdings.ts';
import { checkParts, checkReleasedInParts } from './wiring.ts';

const slotsField: INodeProperties = {
	displayName: 'Slots',
	name: 'slots',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 1000, numberPrecision: 0 },
	default: 1,
	description: 'How many may work at the same time. 1 makes a lock.',
};

const holderField: INodeProperties = {
	displayName: 'One Slot For',
	name: 'slotFor',
	type: 'options',
	default: 'item',
	options: [
		{ name: 'Each Item', value: 'item', description: 'Items with the same key take turns' },
		{ name: 'Whole Batch', value: 'batch', description: 'Items with the same key go together' },
	],
};

const leaseField: INodeProperties = {
	displayName: 'Lease (Seconds)',
	name: 'leaseSeconds',
	type: 'number',
	typeOptions: { minValue: 3, maxValue: 86_400 },
	default: 30,
	description:
		'How soon a slot is free after its process is killed. A running execution renews it, however long the work takes.',
};

export const acquireFields = [
	limiterField,
	slotsField,
	keyField,
	optionsOf(holderField, leaseField, maxWaitField, checkWiringField),
];

interface Demand {
	capacity: number;
	leaseSeconds: number;
	shared: boolean;
}

/** Nobody knows when a slot will be free, so blocked items are told to try again after this long. */
const RETRY_MS = 5000;

/** This node's slots whose work is over, although no Release said so. Keeping them could deadlock. */
function finishedSlots(
	{ batch, agenda, earlierNotes }: Backlog<Demand>,
	holdings: Holdings,
): Slot[] {
	const { name } = batch.context.getExecuteData().node;
	const own = holdings.all.filter(({ node }) => node === name);
	// The part before is done, and so is every retry that it led to.
	const earlier = earlierNotes[0]?.slot as Slot | undefined;
	if (agenda.state) return own.filter(({ run }) => earlier && run >= earlier.run);
	if (own.length === 0 || agenda.runsAfter(name).length === 0) return own;
	const lineage = Lineage.of(batch.context);
	const returned = new Set(
		batch.items.map((_, index) => {
			const slots = lineage.path(lineage.input(index)).map(slotAt);
			return slots.find((slot) => slot?.node === name)?.token;
		}),
	);
	return own.filter(({ token }) => returned.has(token));
}

function refuseDeadlock(lanes: Array<Lane<Demand>>, holdings: Holdings): void {
	const held = Map.groupBy(holdings.all, ({ id }) => id);
	const stuck = lanes.find(({ id, capacity }) => (held.get(id)?.length ?? 0) >= capacity);
	if (!stuck) return;
	throw new Problem(
		`This execution already holds every slot of "${stuck.name}", so it would wait for itself`,
		`Put Release after the work that follows "${held.get(stuck.id)![0]!.node}"`,
	);
}

async function admit(backlog: Backlog<Demand>, db: Database): Promise<void> {
	const { context } = backlog.batch;
	const node = context.getExecuteData().node.name;
	const run = context.getWorkflowDataProxy(0).$runIndex as number;
	const holdings = new Holdings(context);
	await holdings.free(db, finishedSlots(backlog, holdings));
	refuseDeadlock(backlog.waiting(), holdings);

	const wanted = new Map(
		backlog.waiting().map((lane) => {
			const { id, name, capacity, leaseSeconds, shared } = lane;
			const length = shared ? 1 : Math.min(sizeOf(lane), capacity);
			const place = { id, name, capacity, leaseSeconds, shared, node, run };
			return [lane, Array.from({ length }, (): Slot => ({ ...place, token: randomUUID() }))];
		}),
	);
	const places = [...wanted.values()].flat();
	const shortest = places.reduce((least, place) => Math.min(least, place.leaseSeconds), Infinity);
	if (places.length > 0) holdings.watch(db, (shortest * 1000) / 3);
	const started = Date.now();
	try {
		for (let lanes; (lanes = backlog.waiting()).length > 0;) {
			const positions = await joinLines(
				db,
				lanes.flatMap((lane) => wanted.get(lane)!),
			);
			context.getExecutionCancelSignal()?.throwIfAborted();
			let ahead = Infinity;
			for (const lane of lanes) {
				for (const slot of wanted.get(lane)!) {
					const before = positions.get(slot.token)! - lane.capacity;
					ahead = Math.min(ahead, before);
					if (before >= 0) break;
					holdings.add(slot);
					backlog.allow(lane, lane.shared ? Infinity : 1, { slot });
				}
			}
			if (ahead < 0) return;
			const now = Date.now();
			for (const lane of lanes) if (now >= endOf(lane)) backlog.block(lane, now + RETRY_MS);
			if (lanes.some(sizeOf)) await backlog.sleep(pollMs(ahead, now - started));
		}
	} finally {
		// A place that is kept while its execution is busy elsewhere would hold up everyone behind it.
		const unused = places.filter((place) => !holdings.has(place));
		await holdings.free(db, unused).catch(() => {});
	}
}

export async function acquire(batch: Batch): Promise<void> {
	const { parameters } = batch;
	await runInParts<Demand>(batch, {
		read: (index) => ({
			...readLimiter(parameters, 'concurrency', index),
			capacity: parameters.field(slotsField).number(index),
			leaseSeconds: parameters.option(leaseField).number(index),
			shared: parameters.option(holderField).choice(index) === 'batch',
		}),
		check({ isDepthFirst, state }, lanes) {
			if (state) return;
			const whole = lanes.length <= 1 && lanes.every((lane) => lane.shared || sizeOf(lane) === 1);
			if (!whole && !isDepthFirst) {
				throw new Problem(
					'Items cannot take turns at slots under the legacy execution order',
					"Set 'Execution Order' to v1 in the workflow's settings",
				);
			}
			if (whole || !parameters.option(checkWiringField).boolean()) return;
			checkParts(batch);
			checkReleasedInParts(batch);
		},
		admit,
	});
}
