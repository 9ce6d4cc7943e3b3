import assert from 'node:assert/strict';
import type { Cost } from '../probe/cost.mts';
import type { Row } from '../report.mts';
import type { Rig, Section } from '../rig.mts';
import { summarize } from '../samples.mts';
import { CHAINS, UNLISTED } from './chains.mts';
import { isOurs } from './probed.mts';

type Builder = (typeof CHAINS)[string][number];

/** Ten times the items may cost this many times as much. */
const GROWTH_GOAL = 12;
const BLOCK_GOAL_MS = 100;
const BLOCK_ITEMS = 5000;

/** n8n saves an execution as one string, which ends at 512 MB, so it could not keep more large items. */
const PAYLOADS = [
	{ title: 'small items', padding: 0, sizes: [1, 100, 5000, 50_000] },
	{ title: '100 kB items', padding: 100_000, sizes: [1, 100, 500, 5000] },
];

/** Otherwise Postgres would vacuum these rows, and write them out, while the next run is timed. */
async function emptyStore(rig: Rig) {
	const tables = await rig.sql<{ name: string }>(
		`SELECT 'scaling.' || tablename AS name FROM pg_tables
		WHERE schemaname = 'scaling' AND tablename IN ('reliability_keys', 'reliability_letters', 'reliability_log')`,
	);
	for (const { name } of tables) await rig.sql(`TRUNCATE ${name}`);
}

async function runChain(rig: Rig, build: Builder, count: number, padding: number) {
	const name = crypto.randomUUID();
	const { outputs, shows, stored, ...canvas } = build(name, count);
	await using flow = await (await rig.probed()).publish(canvas, 'scaling');
	const { nodes } = await flow.run({ count, padding, shows, collect: count > 100 });
	for (const node of canvas.nodes.filter(isOurs)) {
		const expected = outputs?.[node.name] ?? [count];
		const actual = nodes[node.name]?.items.slice(0, expected.length);
		assert.deepEqual({ [node.name]: actual }, { [node.name]: expected });
	}
	if (stored) {
		const [table, condition] = stored;
		assert.equal(await rig.count(`scaling.reliability_${table} WHERE ${condition}`, [name]), count);
	}
	await emptyStore(rig);
	return new Map(Object.entries(nodes).map(([node, { cost }]) => [node, cost]));
}

async function measure(rig: Rig, build: Builder, payload: (typeof PAYLOADS)[number]) {
	const { title, padding, sizes } = payload;
	// At the largest size, or only that size would pay for memory and WAL files that are used for the first time.
	await runChain(rig, build, sizes.at(-1)!, padding);
	const runs = new Map<number, Array<Map<string, Cost>>>();
	// The sizes take turns, so that each meets the same checkpoints and the same state of the machine.
	for (let round = 0; round < rig.rounds(3); round++) {
		for (const count of sizes) {
			runs.getOrInsert(count, []).push(await runChain(rig, build, count, padding));
		}
	}
	const [tenth, most] = [...runs.keys()].slice(-2) as [number, number];
	const names = [...runs.get(most)![0]!.keys()].filter((name) => !name.startsWith(UNLISTED));
	return names.map((name): Row => {
		const of = (count: number, figure: keyof Cost) =>
			summarize(runs.get(count)!.map((costs) => costs.get(name)![figure]));
		// A pause of the machine only ever adds time, so the fastest runs show the growth best.
		const growth = (figure: keyof Cost) => of(most, figure).min / of(tenth, figure).min;
		const pauses = of(BLOCK_ITEMS, 'pauseMs');
		return {
			table: `Every operation, ${title}`,
			Operation: name,
			...Object.fromEntries(
				runs.keys().map((count) => [`${count.toLocaleString('en-US')}, ms`, of(count, 'ms')]),
			),
			'Peak MB at 5,000': of(BLOCK_ITEMS, 'peakMb').median,
			'Time ×': growth('ms'),
			'Memory ×': growth('allocatedMb'),
			Linear: Math.max(growth('ms'), growth('allocatedMb')) <= GROWTH_GOAL,
			'Longest pause at 5,000, ms': pauses,
			Brief: pauses.median <= BLOCK_GOAL_MS,
		};
	});
}

export const scaling = Object.entries(CHAINS).map(([name, builders]): Section => ({
	name: `scaling:${name}`,
	async measure(rig) {
		const rows: Row[] = [];
		for (const payload of PAYLOADS) {
			for (const build of builders) rows.push(...(await measure(rig, build, payload)));
		}
		return rows;
	},
}));
