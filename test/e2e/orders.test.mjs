import { randomUUID } from 'node:crypto';
import { afterEach, describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/runtime/ports.mts';
import {
	connectionOf,
	createCertificate,
	createSender,
	createStore,
	example,
	newSecret,
	query,
	sharedN8n,
	startPostgres,
	startVendor,
	stockNode,
	until,
	workflow,
} from '../support/n8n.mjs';

const n8n = await sharedN8n();
afterEach(() => n8n.reset());

const ordersUpTo = (count) =>
	Array.from({ length: count }, (_, at) => ({ id: `ord-${at + 1}`, amount: 100 + at }));
const idsOf = (orders) => orders.map((order) => order.id).sort();
const charged = (vendor) => vendor.effects.map((effect) => effect.order).sort();
const nodeOf = (flow, name) => flow.nodes.find((node) => node.name === name);
const wire = (flow, from, to) =>
	(flow.connections[from] = { main: [[{ node: to, type: 'main', index: 0 }]] });

/** examples/orders.json on a store and a vendor of its own that honours keys, not yet published. */
async function shop(vendorOptions) {
	const [store, vendor, secret] = [
		await createStore(n8n),
		await startVendor(vendorOptions),
		newSecret(),
	];
	const signing = await n8n.createCredential('webhookSigningSecret', { secret });
	const flow = example('orders', {
		credentials: [store.credential, signing],
		vendorUrl: vendor.url,
	});
	nodeOf(flow, 'Claim').parameters.safeToRepeat = true;
	return {
		store,
		vendor,
		flow,
		send: createSender(n8n.webhookUrl('orders'), secret),
		async keys() {
			const rows = await store.sql('SELECT state, count(*)::int FROM reliability_keys GROUP BY 1');
			return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
		},
		async letters() {
			const rows = await store.sql('SELECT * FROM reliability_letters WHERE closed_at IS NULL');
			return rows.map((row) => ({ ...row, order: JSON.parse(row.payload).body }));
		},
	};
}

test(
	'200 orders, each delivered three times at once, are charged once or kept as a letter',
	{ timeout: 300_000 },
	async () => {
		const orders = ordersUpTo(200);
		const declined = orders.filter((_, at) => at % 20 === 10);
		const { vendor, flow, send, keys, letters } = await shop({
			decide: ({ order }) => (idsOf(declined).includes(order) ? 422 : 'ok'),
		});
		const faults = [
			[429],
			[503],
			['reset-after-write'],
			['timeout-after-write'],
			[503, 429],
			['reset-before-write'],
		];
		const troubled = orders.filter((_, at) => at % 5 === 2);
		troubled.forEach(({ id }, at) => vendor.script(id, ...faults[at % faults.length]));
		const id = await n8n.publish(flow);

		const statuses = new Set();
		for (let at = 0; at < orders.length; at += 10) {
			const wave = orders.slice(at, at + 10).flatMap((order) => [order, order, order]);
			const answers = await Promise.all(
				wave.map((order) => send(order, { id: `msg_${order.id}` })),
			);
			for (const { status } of answers) statuses.add(status);
		}
		await n8n.idle(id, 120_000);

		expect([...statuses].sort()).toEqual([200, 202]);
		expect(charged(vendor)).toEqual(idsOf(orders.filter((order) => !declined.includes(order))));
		// The vendor would hide a repeat, so count calls too: one per scripted fault, and one more.
		const calls = troubled.map((order) => vendor.requestsFor(order.id).length);
		expect(calls).toEqual(troubled.map((_, at) => faults[at % faults.length].length + 1));
		const smooth = orders.filter((order) => !troubled.includes(order) && !declined.includes(order));
		expect(smooth.filter((order) => vendor.requestsFor(order.id).length !== 1)).toEqual([]);
		expect(vendor.requests.filter((request) => request.retryAt)).toHaveLength(13);
		expect(vendor.earlyRetries()).toEqual([]);

		const kept = await letters();
		expect(kept.map((letter) => letter.order).sort((a, b) => a.amount - b.amount)).toEqual(
			declined,
		);
		for (const letter of kept) {
			expect(letter).toMatchObject({
				queue: 'charge-order',
				class: 'permanent',
				status_code: 422,
				node: 'Charge',
			});
		}
		expect(await keys()).toEqual({ confirmed: 190, released: 10 });
		expect(await n8n.executions(id, 'error')).toEqual([]);
	},
);

test('a batch of 500 with one bad item gives 499 confirmed, 1 letter and a closed circuit', async () => {
	const orders = ordersUpTo(500);
	const { store, vendor, flow, send, keys, letters } = await shop();
	vendor.script('ord-137', 422);
	const split = { fieldToSplitOut: 'body.orders', options: { destinationFieldName: 'body' } };
	flow.nodes.push(stockNode('Split', 'splitOut', split));
	wire(flow, 'Verify Signature', 'Split');
	wire(flow, 'Split', 'Claim');
	const id = await n8n.publish(flow);

	expect((await send({ orders })).status).toBe(202);
	await n8n.idle(id);

	expect(vendor.requests).toHaveLength(500);
	expect(charged(vendor)).toEqual(idsOf(orders.filter((order) => order.id !== 'ord-137')));
	expect(await keys()).toEqual({ confirmed: 499, released: 1 });
	expect(await letters()).toMatchObject([{ order: { id: 'ord-137' }, class: 'permanent' }]);
	expect(await store.sql('SELECT state FROM reliability_circuits')).toEqual([{ state: 'closed' }]);
	const confirmed = await store.sql(
		"SELECT business_id, destination_id FROM reliability_keys WHERE state = 'confirmed'",
	);
	const chargeOf = new Map(vendor.effects.map((effect, at) => [effect.order, `ch_${at + 1}`]));
	expect(new Map(confirmed.map((key) => [key.business_id, key.destination_id]))).toEqual(chargeOf);
});

test('forgeries get 401 and claim nothing', async () => {
	const { vendor, flow, send, keys } = await shop();
	const id = await n8n.publish(flow);
	const order = { id: 'ord-1', amount: 100 };
	const unsigned = {
		method: 'POST',
		headers: { 'content-type': 'application/json' },
		body: JSON.stringify(order),
	};

	const answers = [
		await send(order, { secret: newSecret() }),
		await send(order, { tamperedBody: { ...order, amount: 1 } }),
		await send(order, { at: new Date(Date.now() - 600_000) }),
		await fetch(n8n.webhookUrl('orders'), unsigned),
	];
	expect(answers.map((answer) => answer.status)).toEqual([401, 401, 401, 401]);
	expect((await send(order)).status).toBe(202);
	await n8n.idle(id);

	expect(vendor.requests.map((request) => request.body)).toEqual([order]);
	expect(await keys()).toEqual({ confirmed: 1 });
});

/** The example from Claim onwards as a sub-workflow, and a workflow that calls it. */
async function publishAsSubWorkflow(flow) {
	const intake = ['Webhook', 'Verify Signature', 'Dead Letter Trigger', 'Respond'];
	const inner = structuredClone(flow);
	inner.nodes = inner.nodes.filter((node) => !intake.includes(node.name));
	for (const name of intake) delete inner.connections[name];
	inner.nodes.push(
		stockNode('Called', 'executeWorkflowTrigger@1.1', { inputSource: 'passthrough' }),
	);
	wire(inner, 'Called', 'Claim');
	wire(inner, 'Claim', 'Check Circuit');
	const id = await n8n.publish(inner);

	const caller = await n8n.publish(
		workflow('Caller', [
			stockNode('Webhook', 'webhook@2.1', { httpMethod: 'POST', path: 'caller' }),
			stockNode('Call', 'executeWorkflow@1.2', {
				workflowId: { __rl: true, mode: 'id', value: id },
			}),
		]),
	);
	return { id, caller };
}

test(
	'a wait of 66 s is stored and survives kill -9, also in a sub-workflow',
	{ timeout: 240_000 },
	async () => {
		const { vendor, flow, send, keys, letters } = await shop();
		const orders = [
			{ id: 'direct', amount: 1 },
			{ id: 'nested', amount: 2 },
		];
		// A failure after the wait shows that the attempt count and the claim were not forgotten.
		for (const { id } of orders) vendor.script(id, { status: 429, retryAfterSeconds: 66 }, 503);
		const sub = await publishAsSubWorkflow(flow);
		const id = await n8n.publish(flow);

		await send(orders[0]);
		await createSender(n8n.webhookUrl('caller'), newSecret())(orders[1]);
		const waiting = async () => (await n8n.executions(undefined, 'waiting')).length === 3;
		await until('both retries and the caller to be stored', waiting);
		await n8n.main.kill();
		await n8n.main.start();
		await n8n.idle(undefined, 180_000);

		expect(charged(vendor)).toEqual(idsOf(orders));
		expect(vendor.earlyRetries()).toEqual([]);
		for (const order of orders) {
			const [{ key }] = vendor.requestsFor(order.id);
			expect(vendor.requestsFor(order.id)).toMatchObject(
				[429, 503, 200].map((status) => ({ status, key, body: order })),
			);
		}
		expect(await keys()).toEqual({ confirmed: 2 });
		expect(await letters()).toEqual([]);
		for (const each of [id, sub.id, sub.caller]) {
			expect(await n8n.executions(each)).toMatchObject([{ status: 'success' }]);
		}
	},
);

const tokenCredentials = [
	['httpHeaderAuth', (token) => ({ name: 'Authorization', value: `Bearer ${token}` }), 'generic'],
	['httpHeaderAuth', (token) => ({ name: 'X-Shop', value: token }), 'generic'],
	['httpQueryAuth', (token) => ({ name: 'shop', value: token }), 'generic'],
	['stripeApi', (token) => ({ secretKey: token }), 'predefined'],
];

test.for(tokenCredentials)(
	"Charge's token reaches no table and no output of our nodes (%$: %s)",
	async ([type, dataOf, kind]) => {
		const token = `FAKE${randomUUID().slice(0, 8)}`;
		const { store, vendor, flow, send, letters } = await shop();
		const { id: credentialId } = await n8n.createCredential(type, dataOf(token));
		const charge = nodeOf(flow, 'Charge');
		charge.credentials = { [type]: { id: credentialId, name: type } };
		charge.parameters.options.timeout = 2000;
		Object.assign(
			charge.parameters,
			kind === 'generic'
				? { authentication: 'genericCredentialType', genericAuthType: type }
				: { authentication: 'predefinedCredentialType', nodeCredentialType: type },
		);
		nodeOf(flow, 'Backoff Wait').parameters = { maxRetries: 1, firstDelaySeconds: 0.1 };
		vendor.script('ord-1', 503, 422);
		vendor.script('ord-2', 'reset-after-write', 'timeout-after-write');
		const id = await n8n.publish(flow);

		for (const order of ordersUpTo(3)) await send(order);
		await n8n.idle(id);

		expect(vendor.requests).toHaveLength(5);
		for (const request of vendor.requests) expect(JSON.stringify(request)).toContain(token);
		expect(await letters()).toHaveLength(2);
		const [{ dump }] = await store.sql("SELECT schema_to_xml($1, true, false, '') AS dump", [
			store.schema,
		]);
		expect(dump).toContain('ord-2');
		expect(dump).not.toContain(token);

		const ours = flow.nodes.filter((node) => node.type.startsWith('n8n-nodes-reliability.'));
		const runs = await Promise.all(
			(await n8n.executions(id)).map((each) => n8n.execution(each.id)),
		);
		const outputs = JSON.stringify(runs.map((run) => ours.map((node) => run.runData[node.name])));
		expect(outputs).toContain('The card was declined');
		expect(outputs).not.toContain(token);
		expect(await n8n.main.log()).not.toContain(token);
	},
);

describe("the credential's test button", async () => {
	const { ca, ...tls } = await createCertificate();
	const { url } = await startPostgres({ tls });
	await query(url, "CREATE ROLE visitor LOGIN PASSWORD 'FAKE-visitor'");
	const press = (fields) =>
		n8n.testCredential('reliabilityPostgres', { ...connectionOf(url), ...fields });

	test.for([
		['plain', {}],
		['with a private CA', { ssl: 'require', caCertificate: ca }],
	])('accepts a good connection: %s', async ([, fields]) => {
		expect(await press(fields)).toMatchObject({ status: 'OK' });
	});

	test.for([
		["'Host' and 'Port'", { port: await freePort() }],
		["'Password'", { password: 'FAKE-wrong' }],
		["'Database'", { database: 'absent' }],
		["'CA Certificate'", { ssl: 'require', caCertificate: (await createCertificate()).ca }],
		['privilege', { user: 'visitor', password: 'FAKE-visitor', schema: 'forbidden' }],
	])('names what is wrong: %s', async ([words, fields]) => {
		const { status, message } = await press(fields);
		expect(status).toBe('Error');
		expect(message).toContain(words);
		expect(message).not.toContain('FAKE');
	});
});
