import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ExecuteContext } from 'n8n-core';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { TOKEN, claimNode, file, orders, quickBackoff, vendor } from '../support/canvas.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';
import { HOSTILE, leaksIn } from '../support/watchdog.mjs';

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'log-')));
process.env.N8N_RESTRICT_FILE_ACCESS_TO = join(folder, 'allowed');
afterAll(() => rmSync(folder, { recursive: true }));

let logged;
beforeEach(() => {
	logged = [];
	const write = (line) => line.startsWith('{') && logged.push(JSON.parse(line));
	vi.spyOn(ExecuteContext.prototype, 'logger', 'get').mockReturnValue({
		info: write,
		warn: write,
		error: write,
	});
});

const store = useDatabase();
const logNode = (parameters, name = 'Log') => node(name, 'structuredLog', parameters);
const log = (parameters, input, options) =>
	run({ nodes: [logNode(parameters)], input, credentials: store.credentials, ...options });
const search = async (parameters) =>
	(await log({ operation: 'getAll', ...parameters })).json('Log');

test("with nothing set, each item passes through and gets a line in n8n's log", async () => {
	const items = [{ json: { id: 4471, amount: 5 }, binary: file('a') }];
	const result = await log({}, undefined, { items, credentials: {} });
	expect(result.items('Log')).toEqual([{ ...items[0], pairedItem: { item: 0 } }]);
	expect(logged).toEqual([
		{
			time: expect.any(String),
			level: 'info',
			event: 'log',
			businessId: '4471',
			workflowId: 'workflow-1',
			workflowName: 'Orders',
			executionId: result.executionId,
			executionUrl: expect.stringContaining(result.executionId),
			node: 'Log',
			mode: 'trigger',
			trigger: 'Start',
			attempt: 1,
			elapsedMs: expect.any(Number),
		},
	]);
});

test('the key and the attempt are found through lineage, and a failure is logged without its request', async () => {
	const charge = vendor({ 'ord-0': [503, 503] });
	const result = await log({}, orders(1), {
		nodes: [
			claimNode(),
			charge.node,
			logNode({ fields: '*' }, 'Failed'),
			quickBackoff(),
			logNode({}, 'Paid'),
		],
		wires: [
			'Start > Claim',
			'Claim > Charge',
			'Charge:1 > Failed',
			'Failed > Backoff',
			'Backoff > Charge',
			'Charge > Paid',
		],
	});
	const { key, token } = result.json('Claim')[0].idempotency;
	expect(logged).toMatchObject([
		{
			event: 'failed',
			key,
			attempt: 1,
			businessId: 'ord-0',
			failure: { status: 503 },
			fields: { amount: 100 },
		},
		{ event: 'failed', key, attempt: 2 },
		{ event: 'paid', key, attempt: 3, scope: 'charge' },
	]);
	expect(JSON.stringify(logged)).not.toMatch(new RegExp(`${TOKEN}|${token}`));
});

test('time counts from a named event, and a run can have one record', async () => {
	const nodes = [
		logNode({ event: 'Fetched', options: { once: true } }, 'A'),
		logNode({ options: { once: true, since: ' fetched' } }, 'B'),
	];
	await log({}, orders(3), { nodes });
	const [first, second] = logged;
	expect(second).toMatchObject({
		items: 3,
		since: 'fetched',
		elapsedMs: Date.parse(second.time) - Date.parse(first.time),
	});
	expect(second.businessId).toBeUndefined();
});

test('Get Many answers which run handled an invoice, until its retention ends', async () => {
	const writing = { destination: 'postgres', event: 'invoice.created', retentionDays: 1 };
	const { executionId } = await log(writing, [
		{ id: 4471 },
		{ id: 'a\0\ud800' },
		{ id: '4242424242424242' },
	]);
	await log({ ...writing, level: 'error', event: 'other' }, orders(6000));
	expect(await search({ businessId: ' 4471\n' })).toMatchObject([
		{ event: 'invoice.created', executionId },
	]);
	expect(await search({ businessId: '4242424242424242' })).toMatchObject([
		{ businessId: '[redacted]4242' },
	]);
	expect(await search({ businessId: '4472' })).toEqual([]);
	expect(await search({ filters: { event: 'Invoice.Created' } })).toHaveLength(3);
	expect(
		await search({ returnAll: true, filters: { level: 'warn', since: '2020-01-01' } }),
	).toHaveLength(6000);
	expect(
		(await log({ operation: 'getAll', businessId: '={{ $json.nope }}' })).error.message,
	).toContain("'Business ID' has no value");
	await store.advance(86_400);
	expect(await search({})).toEqual([]);
});

test('secrets and listed fields are redacted in every destination', async () => {
	const filePath = join(folder, 'allowed', 'new', 'log.jsonl');
	const order = {
		id: 'a@example.com',
		note: `Zoë 🎉\n${HOSTILE}`,
		password: 'FAKE-pw',
		customer: { phone: '555', tier: 'gold' },
	};
	const parameters = {
		fields: 'note, password, customer, customer.phone',
		options: { redactFields: 'Phone, id', message: HOSTILE },
	};
	for (const destination of ['logger', 'postgres', 'file', 'file'])
		await log({ ...parameters, destination, filePath }, [order]);
	const lines = readFileSync(filePath, 'utf8').trimEnd().split('\n').map(JSON.parse);
	const records = [...logged, ...(await search({})), ...lines];
	const hidden = '[redacted]';
	const fields = {
		note: expect.stringContaining('Zoë 🎉'),
		password: hidden,
		customer: { phone: hidden, tier: 'gold' },
		'customer.phone': hidden,
	};
	expect(records).toMatchObject(Array(4).fill({ businessId: hidden, fields }));
	expect(leaksIn([records, await store.rows('log')])).toEqual([]);
});

test('runs that append to one file at once keep their lines whole', async () => {
	const filePath = join(folder, 'allowed', 'busy.jsonl');
	await Promise.all([1, 2, 3].map(() => log({ destination: 'file', filePath }, orders(4000))));
	expect(readFileSync(filePath, 'utf8').trimEnd().split('\n').map(JSON.parse)).toHaveLength(12_000);
});

test.each([
	[{ destination: 'postgres' }, 'Postgres refused the connection'],
	[{ destination: 'file', filePath: join(folder, 'elsewhere', 'log.jsonl') }, 'does not allow'],
	[{ options: { since: 'typo' } }, 'has not logged'],
	[{ level: '={{ "loud" }}' }, "'Level' has an unknown value"],
])('%j does not fail the work or lose the record', async (parameters, hint) => {
	const result = await log(parameters, orders(2), { credentials: downCredentials });
	expect(result.json('Log')).toEqual(orders(2));
	expect(result.hints('Log')).toEqual([expect.stringContaining(hint)]);
	expect([logged.length, existsSync(join(folder, 'elsewhere'))]).toEqual([2, false]);
});
