import { describe, expect, onTestFinished, test } from 'vitest';
import {
	createStore,
	example,
	ourNode,
	sharedN8n,
	startVendor,
	stockNode,
	until,
	workflow,
} from '../support/n8n.mjs';
import { HOSTILE, leaksIn } from '../support/watchdog.mjs';

const instances = { regular: await sharedN8n(), queue: await sharedN8n('queue') };
const nodeOf = ({ nodes }, name) => nodes.find((each) => each.name === name);

describe.each(['regular', 'queue'])('in %s mode', (mode) => {
	const n8n = instances[mode];

	const headers = { 'content-type': 'application/json' };
	const post = (path, body) =>
		fetch(n8n.webhookUrl(path), { method: 'POST', headers, body: JSON.stringify(body) });

	async function setUp() {
		onTestFinished(() => n8n.reset());
		const store = await createStore(n8n);
		const vendor = await startVendor();
		const chat = await startVendor();
		const apiKey = await n8n.createCredential('httpHeaderAuth', {
			name: 'X-N8N-API-KEY',
			value: n8n.apiKey,
		});
		const bound = (name) => {
			const flow = example(name, {
				credentials: [store.credential, apiKey],
				vendorUrl: vendor.url,
			});
			nodeOf(flow, 'Chat').parameters.url = chat.url;
			return flow;
		};
		const subjects = () => chat.effects.map(({ body }) => body.text.split('\n')[0]);
		return { store, vendor, chat, bound, subjects };
	}

	/** Publishes a workflow that posts each order to the vendor. Returns a function that sends it one. */
	async function payments(vendor, errorWorkflow) {
		const path = `pay-${errorWorkflow}`;
		const charge = {
			method: 'POST',
			url: vendor.url,
			sendBody: true,
			specifyBody: 'json',
			jsonBody: '={{ JSON.stringify($json.body) }}',
		};
		const nodes = [
			stockNode('Order', 'webhook@2.1', { httpMethod: 'POST', path }),
			stockNode('Charge', 'httpRequest@4.2', charge),
		];
		await n8n.publish(workflow('Payments', nodes, { settings: { errorWorkflow } }));
		return (id) => post(path, { id });
	}

	test('the operations example reports a failure and an empty sync to one chat', async () => {
		const { vendor, bound, subjects } = await setUp();
		const flow = bound('operations');
		const empty = await startVendor({ decide: () => ({ status: 200, body: [] }) });
		nodeOf(flow, 'Fetch Invoices').parameters.url = empty.url;
		nodeOf(flow, 'Every Night').parameters.rule = {
			interval: [{ field: 'seconds', secondsInterval: 2 }],
		};
		vendor.script('ord-1', 422);
		const send = await payments(vendor, await n8n.publish(flow));
		await send('ord-1');
		for (const subject of ['"Payments" failed', 'nightly-sync']) {
			await until(subject, () => subjects().some((each) => each.includes(subject)));
		}
		expect(
			flow.nodes.length +
				example('orders', {
					credentials: [{ type: 'reliabilityPostgres' }, { type: 'webhookSigningSecret' }],
				}).nodes.length,
		).toBeLessThanOrEqual(20);
	});

	test('the error workflow saves every item and sends one harmless alert', async () => {
		const { store, vendor, chat, bound, subjects } = await setUp();
		const errors = await n8n.publish(bound('error-workflow'));
		const send = await payments(vendor, errors);
		const ids = Array.from({ length: 10 }, (_, at) => `ord-${at}`);
		for (const id of ids)
			vendor.script(id, { status: 500, body: { message: `${id}: ${HOSTILE}` } });
		await Promise.all(ids.map(send));
		await until('ten reports', async () => (await n8n.executions(errors, 'success')).length === 10);

		expect(subjects()).toEqual(['[CRITICAL] "Payments" failed at "Charge"']);
		expect(chat.effects[0].body.text).toContain('‹!channel›');
		const letters = await store.sql('SELECT message, history, payload FROM reliability_letters');
		expect(letters.map(({ payload }) => JSON.parse(payload).body.id).sort()).toEqual(ids);
		const groups = await store.sql('SELECT * FROM reliability_error_groups');
		expect(groups).toMatchObject([{ total: '10' }]);
		expect(leaksIn([chat.effects, letters, groups])).toEqual([]);
		await until(
			'the alert to count as delivered',
			async () => !(await store.sql('SELECT resend_at FROM reliability_error_groups'))[0].resend_at,
		);
	});

	test('the sample runs without a credential', async () => {
		const run = await n8n.runManually(example('error-sample'));
		expect(run.json('Send Alert')).toMatchObject([
			{ severity: 'critical', message: expect.stringContaining('card [redacted]') },
		]);
	});

	test('the guarded retry repeats only a call that did not happen, and only once', async () => {
		const { vendor, bound } = await setUp();
		const flow = bound('guarded-retry');
		const retry = nodeOf(flow, 'Retry').parameters;
		retry.url = retry.url.replace(vendor.url, n8n.url);
		nodeOf(flow, 'Wait').parameters.amount = 1;
		const errors = await n8n.publish(flow);
		const send = await payments(vendor, errors);
		const scripts = { once: [503], twice: [503, 503], doubt: ['500-after-write'] };
		for (const [id, replies] of Object.entries(scripts)) {
			vendor.script(id, ...replies);
			await send(id);
		}
		await until('four reports', async () => (await n8n.executions(errors, 'success')).length === 4);
		await n8n.idle();
		const tally = (id) => [vendor.requestsFor(id).length, vendor.effectsFor(id).length];
		expect(Object.keys(scripts).map(tally)).toEqual([
			[2, 1],
			[2, 0],
			[1, 1],
		]);
	});

	test('the nightly sync reports an empty run and a missed one, once each, under two watchdogs', async () => {
		const { store, chat, bound, subjects } = await setUp();
		let invoices = [];
		const shop = await startVendor({ decide: () => ({ status: 200, body: invoices }) });
		const books = await startVendor({ decide: ({ body }) => ({ status: 200, body }) });
		const flow = bound('nightly-sync');
		nodeOf(flow, 'Fetch Invoices').parameters.url = shop.url;
		nodeOf(flow, 'Save Invoice').parameters.url = books.url;
		nodeOf(flow, 'Every Night').parameters.rule.interval[0].expression = '*/3 * * * * *';
		const second = workflow('Second watchdog', [
			ourNode('Watchdog', 'watchdogTrigger', {}, { credentials: [store.credential] }),
			nodeOf(flow, 'Chat'),
		]);
		chat.script(undefined, 503);
		const sync = await n8n.publish(flow);
		const other = await n8n.publish(second);
		await until('the alert, after a failed delivery', () => subjects().length === 1);
		await n8n.unpublish(other);
		await n8n.publish(other);
		invoices = [{ id: 4471 }];
		await until('the recovery', () => subjects().length === 2);

		await n8n.unpublish(sync);
		await n8n.idle();
		await store.sql(`UPDATE reliability_jobs SET late_at = now()`);
		await until('the missed run', () => subjects().length === 3);
		expect(subjects()).toEqual([
			'[HIGH] Job "nightly-sync" ran but did nothing',
			'[Recovered] Job "nightly-sync" is running well again',
			'[HIGH] Job "nightly-sync" is late',
		]);
		expect(chat.requests).toHaveLength(4);

		const search = {
			operation: 'getAll',
			businessId: '4471',
			limit: 1,
			filters: { event: 'invoice.saved' },
		};
		const nodes = [
			stockNode('Ask', 'manualTrigger'),
			ourNode('Search', 'structuredLog', search, { credentials: [store.credential] }),
		];
		expect((await n8n.runManually(workflow('Search', nodes))).json('Search')).toMatchObject([
			{ workflowId: sync, trigger: 'scheduleTrigger', since: 'invoices.fetched' },
		]);
	});

	test('1,000 like errors give one alert, and an outage one more with its recovery, across a restart', async () => {
		const { store, vendor, chat, bound, subjects } = await setUp();
		const credentials = [store.credential];
		const send = nodeOf(bound('error-workflow'), 'Chat');
		const nodes = [
			stockNode('Errors', 'webhook@2.1', {
				httpMethod: 'POST',
				path: 'errors',
				responseMode: 'lastNode',
			}),
			stockNode('Split', 'splitOut', { fieldToSplitOut: 'body.errors' }),
			ourNode('Report', 'errorReport', {}, { credentials }),
			send,
			ourNode('Watchdog', 'watchdogTrigger', {}, { credentials }),
			stockNode('Order', 'webhook@2.1', {
				httpMethod: 'POST',
				path: 'call',
				responseMode: 'lastNode',
			}),
			ourNode('Check', 'circuitBreaker', { operation: 'check', circuit: 'pay' }, { credentials }),
			stockNode(
				'Charge',
				'httpRequest@4.2',
				{ method: 'POST', url: vendor.url },
				{ onError: 'continueRegularOutput' },
			),
			ourNode('Record', 'circuitBreaker', { operation: 'record' }, { credentials }),
		];
		const wires = [
			'Errors > Split',
			'Split > Report',
			'Report > Chat',
			'Watchdog > Chat',
			'Order > Check',
			'Check > Charge',
			'Charge > Record',
		];
		await n8n.publish(workflow('Shop', nodes, { wires }));
		const errors = Array.from({ length: 100 }, (_, at) => ({ error: `Order ${at} is broken` }));
		await Promise.all(Array.from({ length: 10 }, () => post('errors', { errors })));
		expect(await store.sql('SELECT total FROM reliability_error_groups')).toEqual([
			{ total: '1000' },
		]);

		chat.script(undefined, { write: true, delayMs: 2000 });
		const endOutage = vendor.outage();
		for (let order = 0; order < 8; order++) await post('call', {});
		await until('the alert to be on its way', () => subjects().length === 2);
		await n8n.main.stop();
		await n8n.main.start();
		endOutage();
		await store.sql('UPDATE reliability_circuits SET until = now()');
		await post('call', {});
		await until('the recovery', () => subjects().length >= 3);
		expect(subjects()).toEqual([
			'[HIGH] "Shop" failed at "Split"',
			'[HIGH] Circuit "pay" is open',
			'[Recovered] Circuit "pay" is closed again',
		]);
	}, 120_000);
});
