import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { beginSql } from '../../lib/store/begin.ts';
import { claimNode, confirmNode, orders, pause, vendor } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';

const store = useDatabase();
const go = (nodes, input) => run({ nodes, input, credentials: store.credentials });
const write = node('Write', 'deadLetterWrite', { queue: 'scans' });
const queue = (operation, parameters) =>
	node('Queue', 'deadLetterQueue', { operation, ...parameters });

const scans = (count, length = 100_000) =>
	orders(count).map((order) => ({ ...order, scan: `${order.id}\0\n"\ud800é`.padEnd(length, 'x') }));

function watchQueries() {
	const queries = vi.spyOn(pg.Client.prototype, 'query');
	onTestFinished(() => queries.mockRestore());
	return (part) => queries.mock.calls.filter(([text]) => text.includes(part));
}

const compressionIn = async (table) =>
	(
		await store.sql(
			`SELECT DISTINCT pg_column_compression(payload) AS method FROM $schema.reliability_${table}`,
		)
	).map(({ method }) => method);

test('of a batch that comes again, only the new items are sent to Postgres', async () => {
	const input = scans(30);
	const flow = () => [claimNode(), vendor().node, confirmNode()];
	await go(flow(), input.slice(0, 29));
	const sent = watchQueries();
	const again = await go(flow(), input);

	expect(again.json('Claim').map(({ id }) => id)).toEqual([input[29].id]);
	expect(again.json('Claim', 1)).toHaveLength(29);
	expect(sent('INSERT').flat(2).join().length).toBeLessThan(110_000);
});

test('batches that overlap give one New for each key', async () => {
	const batches = [scans(150), scans(150).reverse(), scans(150)];
	const flow = () => [claimNode(), vendor().node, confirmNode()];
	const results = await Promise.all(batches.map((batch) => go(flow(), batch)));
	expect(results.flatMap((result) => result.items('Claim'))).toHaveLength(150);
	expect(results.flatMap((result) => result.items('Claim', 1))).toHaveLength(300);
});

test('claims and letters are stored whole, with LZ4', async () => {
	const input = scans(20);
	const hold = pause();
	const running = go([claimNode(), hold.node, write], input);
	await hold.reached;
	expect(await compressionIn('keys')).toEqual(['lz4']);
	hold.open();
	await running;
	await go([write], input);

	expect(await compressionIn('letters')).toEqual(['lz4']);
	const letters = (await go([queue('getAll')], [{}])).json('Queue');
	expect(letters.map(({ payload }) => payload)).toEqual([...input, ...input]);
});

test("an administrator's choice of compression stands", async () => {
	const client = await store.admin.connect();
	onTestFinished(() => client.release(true));
	await client.query('SET default_toast_compression = pglz');
	await client.query(await beginSql({ query: async (text) => (await client.query(text)).rows }));
	expect((await client.query('SHOW default_toast_compression')).rows).toEqual([
		{ default_toast_compression: 'pglz' },
	]);
});

test('small edits of large letters are split by the size of what they replace', async () => {
	const input = scans(3, 2_000_000);
	const sent = watchQueries();
	const edited = await go([write, queue('editPayload', { payload: '{"id": "fixed"}' })], input);

	expect(edited.json('Queue').map(({ originalPayload }) => originalPayload)).toEqual(input);
	expect(sent('SET original_payload').map(([, [ids]]) => ids.length)).toEqual([1, 1, 1]);
});
