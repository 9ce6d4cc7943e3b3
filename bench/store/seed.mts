import memoize from 'lodash/memoize.js';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { failingCall } from '../engine/engine.mts';
import { newOrders } from '../orders.mts';
import type { Rig } from '../rig.mts';
import { inParallel } from '../samples.mts';

/** By schema. The small store has just enough for a list to come back as full as from the large one. */
const SIZES = {
	small: { keys: 1000, letters: 1000 },
	large: { keys: 5_000_000, letters: 1_000_000 },
};

export type Schema = keyof typeof SIZES;

/** The scope and queue that a quarter of the rows are in. */
export const BUSY = 'orders-0';

const NAME = `'orders-' || n % 4`;
const age = (count: number) => `now() - interval '29 days' * (1 - n::float8 / ${count})`;

const keyColumns = (count: number) => ({
	id: 'gen_random_uuid()',
	scope: NAME,
	business_id: `'ord-' || n`,
	claimed_at: age(count),
	settled_at: age(count),
	expires_at: `${age(count)} + interval '30 days'`,
});

// A fifth of the letters are open. Half of those wait for a person, and half for tomorrow.
const letterColumns = (count: number) => ({
	id: 'n + 1',
	subject: 'gen_random_uuid()',
	queue: NAME,
	business_id: `'ord-' || n`,
	execution_id: 'n::text',
	created_at: age(count),
	updated_at: age(count),
	status: `CASE WHEN n % 5 = 0 THEN 'pending' ELSE 'resolved' END`,
	closed_at: `CASE WHEN n % 5 > 0 THEN ${age(count)} END`,
	next_try_at: `CASE WHEN n % 5 = 0 AND n % 40 < 20 THEN now() + interval '1 day' END`,
});

/** Copies a table's one row `count` times, with `changed` columns as SQL over the copy's number `n`. */
async function multiply(
	{ sql }: Rig,
	table: string,
	count: number,
	changed: Record<string, string>,
) {
	const columns = await sql<{ name: string }>(
		`SELECT attname AS name FROM pg_attribute
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		[table],
	);
	// Building the indexes afterwards takes a fraction of the time.
	const indexes = await sql<{ drop: string; create: string }>(
		`SELECT CASE WHEN indisprimary THEN format('ALTER TABLE %s DROP CONSTRAINT %I', indrelid::regclass, conname)
			ELSE 'DROP INDEX ' || indexrelid::regclass END AS drop,
			CASE WHEN indisprimary THEN format('ALTER TABLE %s ADD %s', indrelid::regclass, pg_get_constraintdef(c.oid))
			ELSE pg_get_indexdef(indexrelid) END AS create
		FROM pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid WHERE indrelid = $1::regclass`,
		[table],
	);
	await sql(
		`SET LOCAL maintenance_work_mem = '1GB';
		${indexes.map(({ drop }) => `${drop};`).join('')}
		WITH model AS (DELETE FROM ${table} RETURNING *)
		INSERT INTO ${table} OVERRIDING SYSTEM VALUE
		SELECT ${columns.map(({ name }) => changed[name] ?? `model.${name}`).join()}
		FROM (SELECT * FROM model LIMIT 1) model, (SELECT generate_series(1, ${count}) AS n) numbers;
		${indexes.map(({ create }) => `${create};`).join('')}`,
	);
	await sql(`VACUUM ANALYZE ${table}`);
}

/** Fills both stores with copies of a key and a letter that the package itself wrote. */
export const seedStores = memoize(async (rig: Rig) => {
	const engine = rig.engine();
	const nodes = [
		ourNode('Claim', 'idempotencyKey', { operation: 'claim', scope: BUSY, keyFields: 'id' }),
		failingCall(),
		ourNode('Write', 'deadLetterWrite'),
		ourNode('Resolve', 'deadLetterQueue', { operation: 'resolve' }),
	];
	for (const [schema, { keys, letters }] of Object.entries(SIZES)) {
		await engine.run({ nodes, schema, input: newOrders(1) });
		const tables = [
			[`${schema}.reliability_keys`, keys, keyColumns(keys)],
			[`${schema}.reliability_letters`, letters, letterColumns(letters)],
		] as const;
		await inParallel(2, [...tables], ([table, count, changed]) =>
			multiply(rig, table, count, changed),
		);
		await rig.sql(`ALTER TABLE ${schema}.reliability_letters ALTER id RESTART ${letters + 2}`);
	}
	await rig.sql('CHECKPOINT');
});
