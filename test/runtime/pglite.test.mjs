import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startPglite } from '../../scripts/runtime/pglite.mts';
import { query } from '../support/servers.mjs';

test('connections that queue behind a transaction each get their own result', async () => {
	const { url, kill } = await startPglite();
	onTestFinished(kill);
	const holder = new pg.Client(url);
	const clients = Array.from({ length: 4 }, () => new pg.Client(url));
	for (const client of [holder, ...clients]) await client.connect();

	for (let round = 0; round < 20; round++) {
		await holder.query('BEGIN');
		const queued = clients.map((client, at) =>
			client.query(`SELECT ${at} + $1::int AS n`, [round]),
		);
		await holder.query('SELECT');
		await holder.query('COMMIT');
		const results = (await Promise.all(queued)).map(({ rows }) => rows[0].n);
		expect(results).toEqual(clients.map((_, at) => at + round));
	}
	await Promise.all([holder, ...clients].map((client) => client.end()));
	expect(await query(url, 'SELECT 1 AS n')).toEqual([{ n: 1 }]);
});
