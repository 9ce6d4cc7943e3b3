import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import type { Row } from '../report.mts';
import type { Rig, Section } from '../rig.mts';
import { standIn } from './probed.mts';

/** The package prunes, and Postgres vacuums, once a minute. Here a minute passes in 2 seconds. */
const MINUTE_MS = 2000;
const MINUTES = 80;
const BATCHES_PER_MINUTE = 6;
const BATCH = 1000;
const TABLES = ['keys', 'letters', 'log'];

const key = { scope: 'sustained', keyFields: 'id' };
const NODES = [
	ourNode('Claim', 'idempotencyKey', { operation: 'claim', ...key }),
	ourNode('Log', 'structuredLog', { event: 'order.claimed', destination: 'postgres' }),
	standIn('Call', 'patchy'),
	ourNode('Record', 'circuitBreaker', { operation: 'record', circuit: 'sustained' }),
	ourNode('Confirm', 'idempotencyKey', { operation: 'confirm' }),
	ourNode('Write', 'deadLetterWrite'),
	ourNode('Resolve', 'deadLetterQueue', { operation: 'resolve' }),
];
const WIRES = [
	...['Start > Claim', 'Claim > Log', 'Log > Call', 'Call > Record', 'Record > Confirm'],
	...['Record:1 > Write', 'Write > Resolve'],
];

/** Ends the 30 days of every row that was settled a "minute" ago. */
const AGE = `
	UPDATE sustained.reliability_keys SET expires_at = now() WHERE expires_at > now() AND expires_at < $late;
	UPDATE sustained.reliability_log SET expires_at = now() WHERE expires_at > now() AND expires_at < $late;
	UPDATE sustained.reliability_letters SET closed_at = closed_at - interval '30 days'
	WHERE closed_at + interval '30 days' BETWEEN now() AND $late`.replaceAll(
	'$late',
	`now() + interval '30 days' - interval '${MINUTE_MS} ms'`,
);

async function hurryVacuum(rig: Rig) {
	const set = async (change: string) => {
		await rig.sql(`ALTER SYSTEM ${change}`);
		await rig.sql('SELECT pg_reload_conf()');
	};
	await set(`SET autovacuum_naptime = '${MINUTE_MS}ms'`);
	return { [Symbol.asyncDispose]: () => set('RESET autovacuum_naptime') };
}

async function sizeOf(rig: Rig, name: string) {
	const table = `sustained.reliability_${name}`;
	const [size] = await rig.sql<{ mb: number }>(
		'SELECT pg_total_relation_size($1)::float8 / 1e6 AS mb',
		[table],
	);
	return { name, rows: await rig.count(table), mb: size!.mb };
}

export const sustained: Section = {
	name: 'sustained',
	async measure(rig) {
		const n8n = await rig.probed();
		await using stack = new AsyncDisposableStack();
		// A new process has its chores at their usual pace again.
		stack.defer(n8n.restart);
		stack.use(await hurryVacuum(rig));
		const flow = stack.use(await n8n.publish({ nodes: NODES, wires: WIRES }, 'sustained'));
		await flow.run({ count: 1, minuteMs: MINUTE_MS });
		const sizes = [];
		const started = performance.now();
		for (let minute = 0; minute < MINUTES; minute++) {
			for (let batch = 1; batch <= BATCHES_PER_MINUTE; batch++) {
				const { nodes } = await flow.run({ count: BATCH });
				assert.deepEqual(
					[nodes.Confirm!.items, nodes.Resolve!.items],
					[[BATCH * 0.9], [BATCH / 10]],
				);
				const due = started + (minute + batch / BATCHES_PER_MINUTE) * MINUTE_MS;
				await sleep(Math.max(due - performance.now(), 0));
			}
			await rig.sql(AGE);
			for (const name of TABLES) sizes.push({ minute, ...(await sizeOf(rig, name)) });
		}
		return [...Map.groupBy(sizes, ({ name }) => name)].map(([name, own]): Row => {
			const quarters = Iterator.from([0, 1, 2, 3])
				.map((at) => own.slice((at * MINUTES) / 4, ((at + 1) * MINUTES) / 4))
				.toArray();
			const most = (figure: 'rows' | 'mb') =>
				quarters.map((quarter) => Math.max(...quarter.map((size) => size[figure])));
			// Without pruning, the last quarter would have a third more than the one before.
			const isLevel = (peaks: number[]) => peaks[3]! <= peaks[2]! * 1.15;
			const [rows, mb] = [most('rows'), most('mb')];
			return {
				table: `${(MINUTES * BATCHES_PER_MINUTE * BATCH).toLocaleString('en-US')} orders with pruning`,
				Table: name,
				'Most rows in each quarter': rows.join(', '),
				'Most MB in each quarter': mb.map((each) => each.toFixed(1)).join(', '),
				Level: isLevel(rows) && isLevel(mb),
			};
		});
	},
};
