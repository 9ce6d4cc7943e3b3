import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { getSSHTunnelFunctions } from 'n8n-core/dist/execution-engine/node-execution-context/utils/ssh-tunnel-helper-functions.js';
import ssh2 from 'ssh2';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { credentialTest } from '../../lib/n8n/connect.ts';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { sharedDatabase } from '../../lib/store/database.ts';
import { claimNode, confirmNode, orders } from '../support/canvas.mjs';
import { credentialFor, useDatabase } from '../support/database.mjs';
import { run } from '../support/engine.mjs';
import { createCertificate, query, startPostgres, until } from '../support/servers.mjs';

const store = useDatabase();
const helpers = getSSHTunnelFunctions();
const press = async (data) =>
	(await credentialTest.reliabilityPostgresTest.call({ helpers }, { data })).message;
const open = (fields) => sharedDatabase(readDatabaseSettings(fields, helpers));
const backendOf = async (db) => (await db.query('SELECT pg_backend_pid() AS pid'))[0].pid;
const end = (pid) => store.sql('SELECT pg_terminate_backend($1, 5000)', [pid]);

async function listen(server) {
	await once(server.listen(0, '127.0.0.1'), 'listening');
	onTestFinished(() => void server.close());
	return server.address().port;
}

describe('a lost connection', () => {
	test('while idle is not noticed by the next call', async () => {
		const pid = await backendOf(store.db);
		await end(pid);
		await store.sql('SELECT');
		expect(await backendOf(store.db)).not.toBe(pid);
	});

	test('in a query is a temporary fault', async () => {
		const fault = await store.db
			.query('SELECT pg_terminate_backend(pg_backend_pid())')
			.catch((error) => error);
		expect(fault).toMatchObject({
			message: 'The connection to Postgres was lost',
			temporary: true,
		});
		expect(await store.db.query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
	});

	test('between the statements of a transaction undoes it', async () => {
		const work = store.db.transaction(async (tx) => {
			await tx.query(`INSERT INTO ${tx.schema}.reliability_listeners VALUES ('a')`);
			await end(await backendOf(tx));
			await store.sql('SELECT');
		});
		await expect(work).rejects.toThrow('was lost');
		expect(await store.rows('listeners')).toEqual([]);
	});

	test.each([
		['Claim', 1],
		['Confirm', 2],
	])("that loses %s's answer leaves nothing in doubt", async (_, nth) => {
		const query = store.db.query.bind(store.db);
		let calls = 0;
		vi.spyOn(store.db, 'query').mockImplementation(async (text, values) => {
			const rows = await query(text, values);
			const lost = /INSERT INTO \S+_keys|confirmed AS/.test(text) && ++calls === nth;
			return lost ? query('SELECT pg_terminate_backend(pg_backend_pid())') : rows;
		});
		await run({
			nodes: [claimNode(), confirmNode()],
			input: orders(1),
			credentials: store.credentials,
		});
		expect(await store.rows('keys')).toMatchObject([{ state: 'confirmed' }]);
		expect(await store.rows('letters')).toEqual([]);
	});

	test('a server that never answers gives a fault', async () => {
		const port = await listen(createServer((socket) => socket.resume()));
		expect(await press({ ...store.credential, port })).toContain('did not answer in time');
	});
});

test('300 executions share a few connections, which close when idle', async () => {
	const database = `pool_${store.schema}`;
	await store.sql(`CREATE DATABASE ${database}`);
	const credentials = {
		reliabilityPostgres: credentialFor(process.env.TEST_DATABASE_URL, { database }),
	};
	const connections = async () =>
		(
			await store.sql(
				'SELECT FROM pg_stat_activity WHERE datname = $1 AND application_name LIKE $2',
				[database, 'n8n%'],
			)
		).length;
	const results = await Promise.all(
		orders(300).map((order) =>
			run({ nodes: [claimNode(), confirmNode()], input: [order], credentials }),
		),
	);
	await press(credentials.reliabilityPostgres);
	expect(results.flatMap((result) => result.items('Confirm'))).toHaveLength(300);
	expect(await connections()).toBeLessThanOrEqual(6);
	await until('the pool to empty', async () => (await connections()) === 0);
	expect(open({ ...credentials.reliabilityPostgres, password: 'edited' })).not.toBe(
		open(credentials.reliabilityPostgres),
	);
});

test('a schema name is only ever a name, and its tables come back if it is dropped', async () => {
	const schema = `${store.schema.slice(0, 20)} "x"; DROP TABLE y --$1`;
	const deliver = () =>
		run({
			nodes: [claimNode(), confirmNode()],
			input: orders(1),
			credentials: { reliabilityPostgres: { ...store.credential, schema } },
		});
	expect((await deliver()).items('Confirm')).toHaveLength(1);
	await store.admin.query(`DROP SCHEMA "${schema.replaceAll('"', '""')}" CASCADE`);
	expect((await deliver()).items('Confirm')).toHaveLength(1);
});

test('the test button says what is wrong', async () => {
	const tls = await createCertificate(['DNS:localhost']);
	const other = await createCertificate();
	const server = await startPostgres({ tls });
	await query(server.url, `CREATE ROLE guest LOGIN PASSWORD 'guest'`);
	const [{ hba_file }] = await query(server.url, 'SHOW hba_file');
	await query(
		server.url,
		`COPY (SELECT 'host all all 127.0.0.1/32 scram-sha-256') TO '${hba_file}'; SELECT pg_reload_conf()`,
	);
	const good = credentialFor(server.url, {
		host: ' localhost\n',
		port: `${server.port} `,
		caCertificate: ` ${tls.ca.replaceAll('\n', ' ')}`,
	});

	expect(await press(good)).toContain('Connected');
	expect(
		await open(good).query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'),
	).toEqual([{ ssl: true }]);
	const mistakes = [
		[{ caCertificate: other.ca }, "into 'CA Certificate'"],
		[{ caCertificate: '', ssl: 'require' }, "into 'CA Certificate'"],
		[{ caCertificate: 'ca.pem' }, 'is not a certificate'],
		[{ host: '127.0.0.1' }, 'for another host'],
		[{ port: 1 }, "'Host' and 'Port'"],
		[{ database: 'nothing' }, "Check 'Database'"],
		[{ user: 'guest', password: 'wrong' }, "'Password'"],
		[{ user: 'guest', password: '' }, "'Password'"],
		[{ user: 'guest', password: 'guest\n' }, 'lacks a privilege'],
	];
	for (const [mistake, said] of mistakes)
		expect(await press({ ...good, ...mistake })).toContain(said);
});

test('an SSH tunnel that drops is opened again', async () => {
	const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
	const clients = [];
	const server = new ssh2.Server(
		{ hostKeys: [privateKey.export({ type: 'pkcs1', format: 'pem' })] },
		(client) => {
			clients.push(client);
			client.on('error', () => {});
			client.on('authentication', (login) =>
				login.password === 'right' ? login.accept() : login.reject(),
			);
			client.on('tcpip', (accept, _reject, { destPort }) => {
				const channel = accept();
				channel.pipe(connect(destPort, '127.0.0.1').on('error', () => {})).pipe(channel);
			});
		},
	);
	const tunnel = {
		sshTunnel: true,
		sshHost: '127.0.0.1',
		sshPort: await listen(server),
		sshUser: 'n8n',
		sshPassword: 'right',
	};
	const db = open({ ...store.credential, ...tunnel });
	const first = await backendOf(db);
	clients[0].end();
	await once(clients[0], 'close');
	expect(await until('a new tunnel', () => backendOf(db).catch(() => undefined))).not.toBe(first);
	expect(clients).toHaveLength(2);
	expect(await press({ ...store.credential, ...tunnel, sshPassword: 'wrong' })).toContain(
		'SSH tunnel could not be opened',
	);
	for (const client of clients) client.end();
});
