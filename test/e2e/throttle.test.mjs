import { expect, test } from 'vitest';
import {
	createStore,
	example,
	ourNode,
	sharedN8n,
	startPgBouncer,
	startVendor,
	stockNode,
	until,
	workflow,
} from '../support/n8n.mjs';
import { busiest, mostAtOnce, perSecond } from '../support/pace.mjs';

const n8n = await sharedN8n('queue');
const store = await createStore(n8n);
const bouncer = await startPgBouncer();
const pooled = { ...store.data, port: bouncer.port };
const credentials = [await n8n.createCredential('reliabilityPostgres', pooled)];

const itemsOf = (prefix, length, rest) =>
	Array.from({ length }, (_, at) => ({ id: `${prefix}-${at}`, ...rest }));
const timesOf = (requests) => requests.map(({ at }) => at);
const ordersOf = (requests) => requests.map(({ order }) => order);

async function post(path, body) {
	const headers = { 'content-type': 'application/json' };
	const answer = await fetch(n8n.webhookUrl(path), {
		method: 'POST',
		headers,
		body: JSON.stringify(body),
	});
	expect(answer.status).toBe(200);
}

/** Publishes an example under another webhook path, with more parameters on some of its nodes. */
function publishCopy(file, vendor, path, changes = {}) {
	const copy = example(file, { credentials, vendorUrl: vendor.url });
	for (const node of copy.nodes) {
		Object.assign(node.parameters, { Webhook: { path }, ...changes }[node.name]);
		if (node.webhookId) node.webhookId = crypto.randomUUID();
	}
	return n8n.publish(copy);
}

function report(what, times) {
	console.log(
		`${what}: at most ${busiest(times)} in a second, ${perSecond(times).toFixed(2)} on average`,
	);
}

test('three workflows share one limit, use it, and leave other keys alone', async () => {
	const vendor = await startVendor();
	const other = await startVendor();
	await n8n.publishExample('shared-limit', { credentials, vendorUrl: vendor.url });
	await publishCopy('shared-limit', vendor, 'second');
	await publishCopy('shared-limit', vendor, 'third');
	await publishCopy('shared-limit', other, 'keyed', { Throttle: { key: '={{ $json.shop }}' } });

	const batches = [
		['limited', itemsOf('a', 60)],
		['second', itemsOf('b', 23)],
		['third', itemsOf('c', 1)],
		['third', itemsOf('d', 9)],
		['second', itemsOf('e', 7)],
	];
	await Promise.all(batches.map(([path, items]) => post(path, { items })));
	await until('a backlog', () => vendor.requests.length >= 10);
	await post('keyed', {
		items: [...itemsOf('x', 10, { shop: 'x' }), ...itemsOf('y', 10, { shop: 'y' })],
	});
	await until('every call', () => vendor.requests.length >= 100);
	await n8n.idle();

	report('shared', timesOf(vendor.requests));
	expect(busiest(timesOf(vendor.requests))).toBeLessThanOrEqual(5);
	expect(perSecond(timesOf(vendor.requests))).toBeGreaterThanOrEqual(4.5);
	for (const [, items] of batches) {
		const own = ordersOf(vendor.requests).filter((id) => id[0] === items[0].id[0]);
		expect(own).toEqual(items.map(({ id }) => id));
	}
	// On the shared limit, or on one between them, the 20 would span 20 of its calls or more.
	const [first, last] = [other.requests[0].at, other.requests.at(-1).at];
	const meanwhile = vendor.requests.filter(({ at }) => at > first && at < last).length;
	console.log(`two other keys: 10 calls each in ${last - first} ms`);
	expect(other.requests).toHaveLength(20);
	expect(meanwhile).toBeLessThan(15);
	for (const shop of ['x', 'y'])
		expect(
			busiest(timesOf(other.requests.filter(({ body }) => body.shop === shop))),
		).toBeLessThanOrEqual(5);
});

test('one 429 pauses every execution, and retries keep to the limit', async () => {
	const vendor = await startVendor();
	vendor.script('a-3', 429);
	for (const id of ['b-0', 'b-1', 'c-5', 'c-6']) vendor.script(id, 503, 503);
	await publishCopy('shared-limit', vendor, 'retried', {
		Throttle: { limiter: 'retried' },
		'Backoff Wait': { firstDelaySeconds: 0.01 },
	});
	await Promise.all(
		['a', 'b', 'c'].map((prefix) => post('retried', { items: itemsOf(prefix, 8) })),
	);
	await until('every effect', () => vendor.effects.length >= 24);
	await n8n.idle();

	report('retries', timesOf(vendor.requests));
	expect(new Set(ordersOf(vendor.effects)).size).toBe(24);
	expect(vendor.requests).toHaveLength(33);
	expect(busiest(timesOf(vendor.requests))).toBeLessThanOrEqual(5);
	const { answeredAt, retryAt } = vendor.requestsFor('a-3')[0];
	const during = vendor.requests.filter(({ at }) => at > answeredAt && at < retryAt);
	console.log(`calls during the pause: ${during.length}`);
	// One call may have been on its way before the pause was stored.
	expect(during.length).toBeLessThanOrEqual(1);
});

test('blocked items become letters, and their bulk replay keeps to the limit', async () => {
	const vendor = await startVendor();
	const ours = (name, type, parameters) => ourNode(name, type, parameters, { credentials });
	const canvas = (maxWaitSeconds, trigger) =>
		workflow(
			'Bulk',
			[
				trigger,
				ours('Claim', 'idempotencyKey', { operation: 'claim', scope: 'bulk', keyFields: 'id' }),
				ours('Throttle', 'throttle', { limiter: 'bulk', options: { maxWaitSeconds } }),
				stockNode('Call', 'httpRequest@4.2', {
					method: 'POST',
					url: vendor.url,
					sendBody: true,
					specifyBody: 'json',
					jsonBody: '={{ { id: $("Claim").item.json.id } }}',
				}),
				ours('Confirm', 'idempotencyKey', { operation: 'confirm' }),
				ours('Write', 'deadLetterWrite', {}),
			],
			{
				wires: [
					'Start > Claim',
					'Claim > Throttle',
					'Throttle > Call',
					'Call > Confirm',
					'Throttle:1 > Write',
				],
			},
		);
	const start = stockNode('Start', 'manualTrigger');
	const pinData = { Start: itemsOf('ord', 41).map((json) => ({ json })) };
	const first = await n8n.runManually({ ...canvas(0, start), pinData });
	expect(first.status).toBe('success');
	const letters = (status) =>
		store.sql('SELECT reason, attempts FROM reliability_letters WHERE status = $1', [status]);
	const pending = await letters('pending');
	expect(pending.length).toBe(41 - vendor.requests.length);
	expect(pending.length).toBeGreaterThan(30);
	expect(pending[0]).toEqual({ reason: 'throttled', attempts: 0 });

	const trigger = ours('Start', 'deadLetterTrigger', {
		queue: 'bulk',
		options: { batchSize: 15, acceptOtherWorkflows: true },
	});
	await n8n.publish(canvas(600, trigger));
	const replay = ours('Replay', 'deadLetterQueue', { operation: 'replay', select: 'filter' });
	expect((await n8n.runManually(workflow('Replay', [start, replay]))).status).toBe('success');
	await until('every letter', async () => (await letters('resolved')).length === pending.length);

	report('replay', timesOf(vendor.requests));
	expect(ordersOf(vendor.requests).toSorted()).toEqual(
		ordersOf(pinData.Start.map(({ json }) => ({ order: json.id }))).toSorted(),
	);
	expect(busiest(timesOf(vendor.requests))).toBeLessThanOrEqual(5);
});

test("inside Loop Over Items, Collect gives the loop whole batches that n8n's expressions can trace", async () => {
	const vendor = await startVendor();
	const ours = (name, parameters) => ourNode(name, 'throttle', parameters, { credentials });
	const nodes = [
		stockNode('Start', 'manualTrigger'),
		stockNode('Loop', 'splitInBatches@3', { batchSize: 3 }),
		ours('Throttle', { limiter: 'looped', calls: 50 }),
		stockNode('Call', 'httpRequest@4.2', {
			method: 'POST',
			url: vendor.url,
			sendBody: true,
			specifyBody: 'json',
			jsonBody: '={{ $json }}',
		}),
		ours('Collect', { operation: 'collect' }),
		stockNode('Trace', 'set@3.4', {
			mode: 'raw',
			jsonOutput: '={{ { sent: $("Start").item.json.id, answered: $json.order } }}',
		}),
		stockNode('Done', 'noOp'),
	];
	const wires = [
		'Start > Loop',
		'Loop > Done',
		'Loop:1 > Throttle',
		'Throttle > Call',
		'Call > Collect',
		'Collect > Trace',
		'Trace > Loop',
	];
	const items = itemsOf('row', 7);
	const pinData = { Start: items.map((json) => ({ json })) };
	const run = await n8n.runManually(workflow('Looped', nodes, { wires, pinData }));
	expect(run.error).toBeUndefined();
	expect(run.json('Done')).toEqual(items.map(({ id }) => ({ sent: id, answered: id })));
});

test('20 runs on one lock never overlap, and another customer does not wait', async () => {
	const vendor = await startVendor({ decide: () => ({ write: true, delayMs: 150 }) });
	await n8n.publishExample('one-at-a-time', { credentials, vendorUrl: vendor.url });
	await Promise.all(
		itemsOf('run', 20, { customerId: 7 }).map((body) => post('customer-update', body)),
	);
	await post('customer-update', { id: 'other', customerId: 8 });
	await until('every run', () => vendor.requests.length >= 21);
	await n8n.idle();

	const own = vendor.requests.filter(({ order }) => order !== 'other');
	console.log(`lock: 20 runs of 150 ms in ${own.at(-1).answeredAt - own[0].at} ms`);
	expect(new Set(ordersOf(own)).size).toBe(20);
	expect(mostAtOnce(own)).toBe(1);
	expect(vendor.requests.at(-1).order).not.toBe('other');
});

test('a lock outlasts its lease while the holder lives, and passes on after a kill', async () => {
	const vendor = await startVendor({ decide: () => ({ write: true, delayMs: 100 }) });
	vendor.script('holder', 'timeout-after-write');
	const id = await publishCopy('one-at-a-time', vendor, 'killed', {
		Acquire: { limiter: 'killed', options: { leaseSeconds: 3 } },
		Call: { options: { timeout: 60_000 } },
	});
	await post('killed', { id: 'holder', customerId: 7 });
	await until('the holder', () => vendor.requests.length === 1);
	const [holder] = await n8n.executions(id);
	await Promise.all(itemsOf('run', 19, { customerId: 7 }).map((body) => post('killed', body)));
	await until('two leases', () => Date.now() > vendor.requests[0].at + 6000);
	expect(vendor.requests).toHaveLength(1);

	const logs = await Promise.all(n8n.workers.map((worker) => worker.log()));
	const started = (log, { id }) => log.includes(`started execution ${id} `);
	const victim = logs.findIndex((log) => started(log, holder));
	// n8n does not run a killed worker's executions again, so the waiters on it die too.
	const survivors = (await n8n.executions(id)).filter((run) => !started(logs[victim], run)).length;
	const killedAt = Date.now();
	await n8n.workers[victim].kill();
	await until(
		'the survivors',
		() => vendor.requests.filter((r) => r.answeredAt).length >= survivors,
	);

	const later = vendor.requests.slice(1);
	console.log(`kill: ${survivors} survivors, the first after ${later[0].at - killedAt} ms`);
	expect(survivors).toBeGreaterThanOrEqual(10);
	expect(later[0].at).toBeGreaterThan(killedAt);
	expect(mostAtOnce(later)).toBe(1);
});
