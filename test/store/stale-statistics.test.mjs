import { expect, test } from 'vitest';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { sharedDatabase } from '../../lib/store/database.ts';
import { claimNode, confirmNode, orderCanvas, orders, vendor } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';
import { replayOnce } from '../support/replay.mjs';

const store = useDatabase();
const ROWS = 5000;

const fill = (keyState, letterStatus) =>
	store.sql(
		`WITH keys AS (
			INSERT INTO $schema.reliability_keys (id, token, retention_seconds, state, scope, origin, payload, lease_until)
			SELECT gen_random_uuid(), gen_random_uuid(), 60, $1, 'other', '{}', '{}', now() + interval '1 day'
			FROM generate_series(1, ${ROWS}) RETURNING id
		)
		INSERT INTO $schema.reliability_letters (
			subject, report, queue, class, severity, reason, message, attempts, manual, history, status, closed_at, next_try_at
		)
		SELECT id, id, 'other', 'transient', 'low', 'unavailable', '', 1, false, '[]', $2,
			CASE $2 WHEN 'resolved' THEN now() END, CASE $2 WHEN 'pending' THEN now() + interval '1 day' END
		FROM keys`,
		[keyState, letterStatus],
	);

test.each([
	['all work is done', ''],
	[
		'the tables are empty',
		'DELETE FROM $schema.reliability_keys; DELETE FROM $schema.reliability_letters;',
	],
])('after an outage, statistics that say %s make no step read the backlog', async (_, emptying) => {
	await store.sql(`ALTER TABLE $schema.reliability_keys SET (autovacuum_enabled = off);
		ALTER TABLE $schema.reliability_letters SET (autovacuum_enabled = off)`);
	await fill('confirmed', 'resolved');
	await store.sql(emptying);
	await store.sql('ANALYZE $schema.reliability_keys, $schema.reliability_letters');
	for (const state of ['pending', 'uncertain']) await fill(state, 'pending');

	// With one connection, its counters are all that the package has read.
	const credential = { ...store.credential, maxConnections: 1 };
	const credentials = { reliabilityPostgres: credential };
	const db = sharedDatabase(readDatabaseSettings(credential));
	for (const chore of ['recovery', 'pruning']) db.isDue(chore, 60);
	await store.sql('SELECT pg_stat_force_next_flush()');
	async function rowsRead() {
		await db.query('SELECT pg_stat_force_next_flush()');
		const [{ read }] = await db.query(
			`SELECT sum(pg_stat_get_tuples_returned(oid))::int AS read FROM pg_class WHERE relnamespace = $1::regnamespace`,
			[store.schema],
		);
		return read;
	}
	const go = async (nodes, input, options) => {
		const result = await run({ nodes, input, credentials, ...options });
		expect(result.error).toBeUndefined();
		return result;
	};
	const named = (prefix) => orders(20).map(({ id }) => ({ id: prefix + id }));
	const act = (operation, own) => node(operation, 'deadLetterQueue', { operation, ...own });
	const write = node('Write', 'deadLetterWrite', { queue: 'charge' });
	const key = (operation) => node(operation, 'idempotencyKey', { operation });
	const steps = {
		confirm: () => go([claimNode(), key('extendLease'), confirmNode()], named('a')),
		release: () => go([claimNode(), key('release')], named('b')),
		abandon: () => go([claimNode()], named('c')),
		resolve: () => go([claimNode(), write, act('resolve')], named('d')),
		discard: () =>
			go([claimNode(), write, act('editPayload', { payload: '{}' }), act('discard')], named('e')),
		ask: () => go([write, act('replay', { didNotHappen: true })], named('f')),
		replay: () => replayOnce({ credentials }, 'charge', orderCanvas(vendor())),
		erase: () => go([write, act('discard'), act('delete')], named('g')),
	};
	const wasteful = {};
	for (const [name, step] of Object.entries(steps)) {
		const before = await rowsRead();
		await step();
		const read = (await rowsRead()) - before;
		if (read >= ROWS) wasteful[name] = read;
	}
	expect(wasteful).toEqual({});
	expect(
		await store.sql(
			`SELECT FROM $schema.reliability_keys WHERE scope = 'charge' AND state = 'confirmed'`,
		),
	).toHaveLength(60);
});
