import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import pg from 'pg';
import { expect, test } from 'vitest';
import { startChild } from '../../scripts/runtime/children.mts';
import { accepts } from '../../scripts/runtime/ports.mts';
import {
	connectionOf,
	createCertificate,
	query,
	startPgBouncer,
	startPostgres,
	until,
} from '../support/servers.mjs';

const { ca, ...tls } = await createCertificate();
const postgres = await startPostgres({ tls });

test('a private Postgres syncs its writes and recovers them after a crash', async () => {
	expect(await query(postgres.url, 'SHOW fsync')).toEqual([{ fsync: 'on' }]);
	await query(postgres.url, 'CREATE TABLE kept AS SELECT 7 AS n');
	await postgres.kill();
	await expect(query(postgres.url, 'SELECT 1')).rejects.toThrow('ECONNREFUSED');
	await postgres.start();
	expect(postgres.log()).toContain('automatic recovery in progress');
	expect(await query(postgres.url, 'TABLE kept')).toEqual([{ n: 7 }]);
});

test('its certificate verifies against its own CA only', async () => {
	const connect = async (ssl) => {
		const client = new pg.Client({ ...connectionOf(postgres.url), ssl });
		await client.connect();
		await client.end();
	};
	await connect({ ca });
	await expect(connect({ ca: (await createCertificate()).ca })).rejects.toThrow(/certificate/);
});

test('PgBouncer lets any role in and shares one server connection between clients', async () => {
	await query(postgres.url, "CREATE ROLE clerk LOGIN PASSWORD 'pencil'");
	const bouncer = await startPgBouncer(postgres.url, { default_pool_size: 1 });
	const login = { ...connectionOf(bouncer.url), ssl: false, user: 'clerk', password: 'pencil' };
	const clients = [new pg.Client(login), new pg.Client(login)];
	const backends = new Set();
	for (const client of clients) {
		await client.connect();
		backends.add((await client.query('SELECT pg_backend_pid() AS pid')).rows[0].pid);
	}
	await Promise.all(clients.map((client) => client.end()));
	expect(backends.size).toBe(1);
});

test.for(['SIGINT', 'SIGKILL'])(
	'a server and its folder go when %s ends its parent',
	async (signal) => {
		const runtime = new URL('../../scripts/runtime/', import.meta.url);
		const script = `
		const { startPostgres } = await import('${runtime}postgres.mts');
		const { query } = await import('${runtime}database.mts');
		const { url, port } = await startPostgres();
		const [row] = await query(url, 'SHOW data_directory');
		console.log(JSON.stringify({ port, folder: row.data_directory }));`;
		const { child } = startChild(process.execPath, ['--input-type=module', '--eval', script]);
		const [line] = await once(createInterface({ input: child.stdout }), 'line');
		const { port, folder } = JSON.parse(line);
		expect(await accepts(port)).toBe(true);

		child.kill(signal);
		await until('the folder to go', () => !existsSync(folder));
		expect(await accepts(port)).toBe(false);
	},
);
