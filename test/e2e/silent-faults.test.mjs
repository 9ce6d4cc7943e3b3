import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { createDatabase } from '../../scripts/runtime/database.mts';
import { listen } from '../../scripts/runtime/ports.mts';
import { dashboardClient } from '../support/dashboard.mjs';
import { query, sharedN8n, stockNode, until } from '../support/n8n.mjs';
import { REJECTED, createOrders, createScenario } from '../support/scenario.mjs';

const n8n = await sharedN8n();
const SERVER_URL = process.env.TEST_DATABASE_URL;
const INTAKE = 'Webhook > Split > Claim';
const ORDER_FLOW = [`${INTAKE} > Call > Confirm`, 'Call:1 > Write'];

async function publishDashboard(scenario) {
	const login = { user: 'operator', password: 'FAKE-dashboard' };
	const credentials = [
		scenario.store.credential,
		await n8n.createCredential('httpBasicAuth', login),
	];
	const path = `${scenario.path}-dashboard`;
	await scenario.publish(
		[scenario.nodes.own('Dashboard', 'reliabilityDashboard', { path }, { credentials })],
		[],
	);
	return dashboardClient(n8n.webhookUrl(path), login);
}

async function dumpTables({ store }) {
	const [{ dump }] = await store.sql("SELECT schema_to_xml($1, true, false, '') AS dump", [
		store.schema,
	]);
	return dump;
}

/** The parameters and settings of a call that signs in with Header Auth. */
async function createHeaderAuth(name, value) {
	const credentials = [await n8n.createCredential('httpHeaderAuth', { name, value })];
	return [
		{ authentication: 'genericCredentialType', genericAuthType: 'httpHeaderAuth' },
		{ credentials },
	];
}

describe.concurrent('nothing fails in silence', () => {
	test.for([
		['no trigger listens', () => []],
		["only another workflow's trigger listens", (nodes) => [nodes.replay()]],
	])('due letters raise an alert and fail the health check when %s', async ([, createTriggers]) => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor, store } = scenario;
		vendor.script('a', REJECTED);
		await scenario.publish(
			[nodes.claim(), nodes.call(), nodes.confirm(), nodes.write()],
			ORDER_FLOW,
		);
		await scenario.publish(
			[
				nodes.own('Watchdog', 'watchdogTrigger'),
				nodes.call({ path: '/chat', body: '$json' }),
				...createTriggers(nodes),
			],
			['Watchdog > Call'],
		);
		const dashboard = await publishDashboard(scenario);
		await scenario.deliver(createOrders('a'));
		expect((await dashboard.request('?page=health')).status).toBe(200);

		await store.sql(
			`UPDATE reliability_letters SET next_try_at = now() - interval '31 seconds', updated_at = now() - interval '91 seconds'`,
		);
		const alert = await until(
			'the alert',
			() => vendor.requests.find(({ path }) => path === '/chat'),
			{ timeoutMs: 30_000 },
		);
		expect(alert.body).toMatchObject({ kind: 'consumer', name: 'charge', severity: 'high' });
		expect(await dashboard.request('?page=health')).toMatchObject({
			status: 503,
			body: expect.stringContaining('"queuesWithoutConsumer":1'),
		});
	});

	test('a circuit counts the calls that were made, not the items that Check admitted', async () => {
		const scenario = await createScenario(n8n, { decide: () => 503 });
		const { nodes, store } = scenario;
		await scenario.publish(
			[nodes.check(), nodes.filter('$json.id < 40'), nodes.call(), nodes.record()],
			['Webhook > Split > Check > Filter > Call > Record', 'Call:1 > Record'],
		);
		await scenario.deliver(Array.from({ length: 100 }, (_, id) => ({ id })));
		expect(await store.sql('SELECT state FROM reliability_circuits')).toEqual([{ state: 'open' }]);
	});
});

describe.concurrent('no credential is stored', () => {
	test.for(['Authorization', 'X-Shop'])(
		"a webhook's %s header and its cookies reach no table",
		async (name) => {
			const scenario = await createScenario(n8n, { decide: () => 422 });
			const { nodes } = scenario;
			const [, settings] = await createHeaderAuth(name, 'FAKE-inbound');
			const call = nodes.call({
				body: "{ id: $json.id, topic: $('Webhook').item.json.headers['x-topic'] }",
			});
			const list = [
				nodes.webhook({ authentication: 'headerAuth' }, settings),
				nodes.set('{ id: $json.body.id, request: $json }'),
				nodes.claim(),
				call,
				nodes.write(),
			];
			await scenario.publish(list, ['Webhook > Set > Claim > Call:1 > Write']);
			await scenario.post(
				{ id: 'a' },
				{ headers: { [name]: 'FAKE-inbound', cookie: 'sid=FAKE-cookie', 'x-topic': 'paid' } },
			);
			expect(await scenario.getLetters()).toMatchObject([
				{ payload: { request: { body: { id: 'a' }, headers: { 'x-topic': 'paid' } } } },
			]);
			expect(await dumpTables(scenario)).not.toContain('FAKE');
		},
	);

	test('the headers in a letter that an earlier release stored are hidden, and its Webhook item is restored', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor, store } = scenario;
		vendor.script('a', REJECTED);
		const list = [
			nodes.claim({ keyFields: 'body.id' }),
			nodes.replay(),
			nodes.call({ body: "{ ...$json.headers, ...$('Webhook').item.json.body }" }),
			nodes.confirm(),
			nodes.write(),
		];
		await scenario.publish(list, [
			'Webhook > Claim > Call > Confirm',
			'Call:1 > Write',
			'Replay > Claim',
		]);
		await scenario.post({ id: 'a' }, { headers: { authorization: 'Bearer live' } });
		await store.sql(
			`UPDATE reliability_letters SET context = NULL, payload = replace(payload, '[redacted]', 'Bearer FAKE-old')`,
		);
		expect(await dumpTables(scenario)).toContain('FAKE-old');

		const dashboard = await publishDashboard(scenario);
		const pages = await Promise.all(
			['?page=letter&id=1', '?page=export&id=1&format=json'].map((page) => dashboard.request(page)),
		);
		const letters = await scenario.actOnLetters({ operation: 'getAll' });
		await scenario.replayScheduled();
		for (const output of [
			...pages.map(({ body }) => body),
			JSON.stringify(letters),
			JSON.stringify(vendor.effects),
		]) {
			expect(output).toContain('[redacted]');
			expect(output).not.toContain('FAKE-old');
		}
	});

	test('an API key that a 401 echoes reaches neither the alert nor a table', async () => {
		const key = 'FAKEk3y9f8e7d6c5b4a';
		const scenario = await createScenario(n8n, {
			decide: () => ({ status: 401, body: { message: `${key} is not recognised` } }),
		});
		const { nodes } = scenario;
		const log = nodes.own('Log', 'structuredLog', {
			event: 'failed',
			destination: 'postgres',
			fields: '*',
		});
		const errorWorkflow = await scenario.publish(
			[
				stockNode('Error', 'errorTrigger'),
				nodes.write(),
				nodes.own('Report', 'errorReport', { options: { includeDetails: true } }),
				log,
			],
			['Error > Write > Report', 'Error > Log'],
		);
		const [parameters, settings] = await createHeaderAuth('X-Shop', key);
		await scenario.publish(
			[nodes.claim(), nodes.call(parameters, { ...settings, onError: 'stopWorkflow' })],
			[`${INTAKE} > Call`],
			{ settings: { errorWorkflow } },
		);
		await scenario.deliver(createOrders('a'));
		await until(
			'the error workflow',
			async () => (await n8n.executions(errorWorkflow, 'success')).length,
		);
		const alert = JSON.stringify((await scenario.getLastExecution(errorWorkflow)).json('Report'));
		for (const output of [alert, await dumpTables(scenario)]) {
			expect(output).toContain('is not recognised');
			expect(output).not.toContain(key);
		}
	});

	test.for(['$json.error', 'JSON.stringify($json.error)'])(
		'an error that Edit Fields copies as %s is logged without its credential',
		async (copy) => {
			const scenario = await createScenario(n8n, { decide: () => 'reset-before-write' });
			const { nodes } = scenario;
			const log = nodes.own('Log', 'structuredLog', {
				event: 'failed',
				destination: 'postgres',
				fields: '*',
			});
			await scenario.publish(
				[
					nodes.call(...(await createHeaderAuth('X-Shop', 'FAKEoutboundvalue'))),
					nodes.set(`{ problem: ${copy} }`),
					log,
				],
				['Webhook > Split > Call:1 > Set > Log'],
			);
			await scenario.deliver(createOrders('a'));
			const dump = await dumpTables(scenario);
			expect(dump).toContain('problem');
			expect(dump).not.toContain('FAKEoutboundvalue');
		},
	);
});

/** A relay to Postgres that drops the reply to the first INSERT of keys, and then refuses for `downMs`. */
async function startLossyRelay(downMs) {
	const url = new URL(SERVER_URL);
	const address = { host: url.hostname, port: Number(url.port) };
	let lostAt;
	const relay = createServer((client) => {
		if (Date.now() - lostAt < downMs) return client.destroy();
		const server = connect(address).on('error', () => {});
		let losesReply = false;
		client.on('error', () => {}).on('close', () => server.end());
		client.on('data', (chunk) => {
			losesReply ||= lostAt === undefined && /INSERT INTO \S+reliability_keys/.test(chunk);
			server.write(chunk);
		});
		server.on('data', (chunk) => {
			if (!losesReply) return client.write(chunk);
			lostAt = Date.now();
			client.destroy();
		});
	});
	url.port = await listen(relay.unref());
	return { url: url.href, hasLostReply: () => lostAt !== undefined };
}

describe.concurrent('the database', () => {
	test.for([
		['at once', 0, 200],
		['after the execution has failed', 9000, 500],
	])(
		'Skip Duplicates loses no item with its reply, when Postgres is back %s',
		async ([, downMs, status]) => {
			const relay = await startLossyRelay(downMs);
			const scenario = await createScenario(n8n, { databaseUrl: relay.url });
			const { nodes, store } = scenario;
			await scenario.publish(
				[
					nodes.webhook({ responseMode: 'lastNode', responseData: 'noData' }),
					nodes.claim({ operation: 'skipDuplicates' }),
					nodes.call(),
				],
				[`${INTAKE} > Call`],
			);
			expect(await scenario.deliver(createOrders('a'))).toBe(status);
			if (status === 500)
				await until(
					'the key to be deleted',
					async () =>
						(await query(SERVER_URL, `SELECT FROM ${store.schema}.reliability_keys`)).length === 0,
				);
			await scenario.deliver(createOrders('a'));
			expect([relay.hasLostReply(), scenario.getCharged()]).toEqual([true, ['a']]);
		},
	);

	test.for([2, -2])(
		"Retry-After is kept when the database's clock is off by %i hours",
		async (hours) => {
			const { url } = await createDatabase(SERVER_URL, 'skewed');
			const createClock = (name) =>
				`CREATE FUNCTION skew.${name}() RETURNS timestamptz LANGUAGE sql AS $$ SELECT pg_catalog.${name}() + interval '${hours} hours' $$`;
			await query(
				url,
				`CREATE SCHEMA skew; ${createClock('now')}; ${createClock('clock_timestamp')}; ALTER DATABASE ${new URL(url).pathname.slice(1)} SET search_path = skew, pg_catalog`,
			);
			const scenario = await createScenario(n8n, { databaseUrl: url, honoursKeys: true });
			const { nodes, vendor, store } = scenario;
			vendor.script('a', { status: 429, retryAfterSeconds: 3600 });
			vendor.script('b', '500-after-write');
			const list = [
				nodes.claim({ safeToRepeat: true, safeHours: 1 }),
				nodes.call({ sendsKey: true }),
				nodes.confirm(),
				nodes.backoff(),
				nodes.write(),
			];
			await scenario.publish(list, [ORDER_FLOW[0], 'Call:1 > Backoff > Call', 'Backoff:1 > Write']);
			await scenario.deliver(createOrders('a', 'b'));
			expect(
				await store.sql(
					'SELECT round(extract(epoch FROM next_try_at - skew.now()) / 60)::int AS minutes FROM reliability_letters',
				),
			).toEqual([{ minutes: 60 }]);
			expect(await scenario.getKeys()).toEqual({ a: 'released', b: 'confirmed' });
		},
	);

	test(
		'an upgrade that takes over 20 seconds finishes, and claims go on meanwhile',
		{ timeout: 120_000 },
		async () => {
			const { url } = await createDatabase(SERVER_URL, 'upgraded');
			const scenario = await createScenario(n8n, { databaseUrl: url });
			const { nodes, store } = scenario;
			const dump = readFileSync('test/fixtures/schema-5.sql', 'utf8');
			await query(
				url,
				`${dump}; TRUNCATE reliability.reliability_keys, reliability.reliability_letters CASCADE; ALTER SCHEMA reliability RENAME TO ${store.schema}`,
			);
			// An index build waits for every older snapshot, as it would for the rows of a large table.
			const reader = new pg.Client(url);
			await reader.connect();
			await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
			const releasesAt = Date.now() + 23_000;

			await scenario.publish(
				[nodes.claim(), nodes.call(), nodes.confirm(), nodes.write()],
				ORDER_FLOW,
			);
			const getVersion = async () =>
				(await store.sql('SELECT max(id) FROM reliability_migrations'))[0].max;
			for (const id of ['a', 'b']) {
				await scenario.deliver(createOrders(id));
				expect([(await scenario.getKeys())[id], await getVersion()]).toEqual(['confirmed', 6]);
				await until('the wait to pass the query timeout', () => Date.now() > releasesAt);
			}
			await reader.end();
			await until('the background migration', async () => (await getVersion()) === 7, {
				timeoutMs: 20_000,
			});
			expect(await store.sql('SELECT FROM pg_index WHERE NOT indisvalid')).toEqual([]);
		},
	);
});
