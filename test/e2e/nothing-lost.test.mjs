import { describe, expect, test } from 'vitest';
import { createSender, newSecret, sharedN8n, stockNode, until } from '../support/n8n.mjs';
import { REJECTED, createOrders, createScenario } from '../support/scenario.mjs';

const n8n = await sharedN8n();

const INTAKE = 'Webhook > Split > Claim';
const ORDER_FLOW = [`${INTAKE} > Call > Confirm`, 'Call:1 > Write', 'Replay > Claim'];

/** The usual flow with a replay, on a scenario of its own. */
async function publishOrderFlow({ request, ...vendorOptions } = {}) {
	const scenario = await createScenario(n8n, vendorOptions);
	const { nodes } = scenario;
	await scenario.publish(
		[nodes.claim(), nodes.replay(), nodes.call(request), nodes.confirm(), nodes.write()],
		ORDER_FLOW,
	);
	return scenario;
}

const editPayload = (scenario, payload) =>
	scenario.actOnLetters({
		operation: 'editPayload',
		letterId: '1',
		payload: JSON.stringify(payload),
	});
const getAmounts = ({ vendor }) => vendor.effects.map(({ body }) => body.amount);

describe.concurrent('a correction wins', () => {
	test("a letter holds the sender's corrected order, and keeps the first one", async () => {
		const scenario = await publishOrderFlow();
		scenario.vendor.script('a', 422, REJECTED);
		for (const amount of [-1, 5, -1]) await scenario.deliver([{ id: 'a', amount }]);
		expect(await scenario.getLetters()).toMatchObject([
			{ payload: { amount: 5 }, original_payload: { amount: -1 }, class: 'transient' },
		]);
		await scenario.replayScheduled();
		expect(getAmounts(scenario)).toEqual([5]);
	});

	test('an edit stands when the original is delivered again, and other content needs review', async () => {
		const scenario = await publishOrderFlow();
		scenario.vendor.script('a', 422);
		await scenario.deliver([{ id: 'a', amount: 9000 }]);
		await editPayload(scenario, { id: 'a', amount: 90 });
		for (const amount of [9000, 7]) await scenario.deliver([{ id: 'a', amount }]);
		await scenario.replayOnRequest({ select: 'id', letterId: '1' });
		expect(getAmounts(scenario)).toEqual([90]);
		expect(await scenario.getLetters()).toMatchObject([
			{ status: 'resolved' },
			{ status: 'pending', reason: 'key_conflict', payload: { amount: 7 } },
		]);
	});

	test.for(['before', 'after'])(
		'a corrected ID that the sender delivers %s the replay is charged once',
		async (when) => {
			const scenario = await publishOrderFlow();
			scenario.vendor.script('typo', 422);
			await scenario.deliver(createOrders('typo'));
			await editPayload(scenario, { id: 'a', amount: 100 });
			if (when === 'before') await scenario.deliver(createOrders('a'));
			await scenario.replayOnRequest();
			await scenario.deliver(createOrders('a', 'typo').map(({ id }) => ({ id, amount: 100 })));
			expect(scenario.getCharged()).toEqual(['a']);
			expect(await scenario.getLetters()).toMatchObject([
				when === 'before'
					? { status: 'pending', reason: 'key_conflict' }
					: { status: 'resolved', business_id: 'a' },
			]);
		},
	);

	test.for(['an edit', 'the sender'])(
		'a payload that %s corrects gets a new vendor key, and keeps it',
		async (by) => {
			const scenario = await publishOrderFlow({
				storesRejections: true,
				request: { sendsKey: true },
			});
			const { vendor, nodes } = scenario;
			vendor.script('a', 422, REJECTED);
			await scenario.deliver([{ id: 'a', amount: -1 }]);
			if (by === 'the sender') await scenario.deliver([{ id: 'a', amount: 5 }]);
			else
				await editPayload(scenario, { id: 'a', amount: 5 }).then(() => scenario.replayOnRequest());
			await scenario.replayScheduled();
			const [first, second, third] = vendor.requests.map(({ key }) => key);
			expect([getAmounts(scenario), second === first, third === second]).toEqual([
				[5],
				false,
				true,
			]);

			const lookup = nodes.claim({ operation: 'get', keyFrom: 'key', key: third });
			expect(
				(await scenario.runInEditor([lookup], ['Start > Claim'], [{}])).json('Claim'),
			).toMatchObject([{ idempotency: { state: 'confirmed' } }]);
		},
	);

	test('a discarded order is a Duplicate until its key is deleted', async () => {
		const scenario = await publishOrderFlow();
		scenario.vendor.script('a', 422);
		await scenario.deliver(createOrders('a'));
		await scenario.actOnLetters({ operation: 'discard', letterId: '1' });
		await scenario.deliver(createOrders('a'));
		expect((await scenario.getLastExecution()).json('Claim', 1)).toMatchObject([
			{ idempotency: { reason: 'discarded' } },
		]);
		await scenario.runInEditor(
			[scenario.nodes.claim({ operation: 'delete' })],
			['Start > Claim'],
			createOrders('a'),
		);
		await scenario.deliver(createOrders('a'));
		expect(scenario.getCharged()).toEqual(['a']);
	});
});

describe.concurrent('a replay is the same run again', () => {
	test.for([
		"$('Claim').first().json",
		"$node['Split'].json",
		"$('Split').first().json",
		"$('Split').item.json",
		"$('Webhook').item.json.body.orders[0]",
	])('letters that fall due together each send their own order through %s', async (source) => {
		const scenario = await publishOrderFlow({ request: { body: `{ id: ${source}.id }` } });
		for (const id of ['a', 'b', 'c']) {
			scenario.vendor.script(id, REJECTED, REJECTED);
			await scenario.deliver(createOrders(id));
		}
		for (let round = 0; round < 2; round++) await scenario.replayScheduled();
		expect([scenario.getCharged(), await scenario.getKeys()]).toEqual([
			['a', 'b', 'c'],
			{ a: 'confirmed', b: 'confirmed', c: 'confirmed' },
		]);
	});

	test("an edit reaches a call that reads $('Webhook').item", async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', 422);
		const list = [
			nodes.set('{ id: $json.body.id, amount: $json.body.amount }'),
			nodes.claim(),
			nodes.replay(),
			nodes.call({ body: "$('Webhook').item.json.body" }),
			nodes.confirm(),
			nodes.write(),
		];
		await scenario.publish(list, [
			'Webhook > Set > Claim > Call > Confirm',
			...ORDER_FLOW.slice(1),
		]);
		await scenario.post({ id: 'a', amount: -1, note: 'gift' });
		await editPayload(scenario, { id: 'a', amount: 5 });
		await scenario.replayOnRequest();
		expect(vendor.effects.map(({ body }) => body)).toEqual([{ id: 'a', amount: 5, note: 'gift' }]);
	});

	test('an earlier item that a whole batch shares is stored once, and restored for Code', async () => {
		const scenario = await createScenario(n8n, {
			decide: ({ attempt }) => (attempt === 1 ? REJECTED : 'ok'),
		});
		const { nodes, vendor, store } = scenario;
		const code = stockNode('Code', 'code@2', {
			mode: 'runOnceForEachItem',
			jsCode: "return { json: { ...$json, amount: $('Webhook').item.json.body.orders.length } };",
		});
		await scenario.publish(
			[nodes.claim(), nodes.replay(), code, nodes.call(), nodes.confirm(), nodes.write()],
			[`${INTAKE} > Code > Call > Confirm`, ...ORDER_FLOW.slice(1)],
		);
		await scenario.deliver(Array.from({ length: 40 }, (_, id) => ({ id, note: 'x'.repeat(200) })));
		expect(await store.sql('SELECT FROM reliability_snapshots')).toHaveLength(1);
		await scenario.replayScheduled();
		expect(vendor.effects.map(({ body }) => body.amount)).toEqual(Array(40).fill(40));
	});

	test('an item without a claim gets its earlier nodes back too', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', REJECTED);
		const call = nodes.call({ body: "{ id: $json.id, shop: $('Webhook').item.json.body.shop }" });
		await scenario.publish(
			[
				nodes.replay(),
				call,
				nodes.own('Resolve', 'deadLetterQueue', { operation: 'resolve' }),
				nodes.write({ queue: 'charge' }),
			],
			['Webhook > Split > Call > Resolve', 'Call:1 > Write', 'Replay > Call'],
		);
		await scenario.post({ shop: 'north', orders: createOrders('a') });
		await scenario.replayScheduled();
		expect(vendor.effects.map(({ body }) => body)).toEqual([{ id: 'a', shop: 'north' }]);
		expect(await scenario.getLetters()).toMatchObject([{ status: 'resolved' }]);
	});

	test('a copy of the workflow replays its letters only if it is set to', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor, store } = scenario;
		vendor.script('a', REJECTED);
		await scenario.publish(
			[nodes.claim(), nodes.call(), nodes.confirm(), nodes.write()],
			ORDER_FLOW.slice(0, 2),
		);
		const publishCopy = (path, options) =>
			scenario.publish(
				[nodes.replay({ options }), nodes.claim(), nodes.call({ path }), nodes.confirm()],
				['Replay > Claim > Call > Confirm'],
			);
		await scenario.deliver(createOrders('a'));
		await scenario.makeLettersDue();
		await publishCopy('/other-client', {});
		await until(
			"the copy's first poll",
			async () => (await store.sql('SELECT FROM reliability_consumers')).length,
		);
		await publishCopy('/successor', { acceptOtherWorkflows: true });
		await scenario.waitForReplays();
		expect(vendor.effects.map(({ path }) => path)).toEqual(['/successor']);
	});

	test.for([
		['a trigger for each', ['Replay > Claim', 'Replay Refunds > Claim Refund']],
		['one trigger for both', ['Replay > Claim', 'Replay > Claim Refund']],
	])('two scopes on one queue with %s do not replay a charge as a refund', async ([, chains]) => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', REJECTED);
		const refund = [
			nodes.replay({}, { name: 'Replay Refunds' }),
			nodes.claim({ scope: 'refund' }, { name: 'Claim Refund' }),
			nodes.call({ path: '/refunds' }, { name: 'Refund' }),
		];
		const isConnected = ({ name }) => name !== 'Replay Refunds' || chains.join().includes(name);
		await scenario.publish(
			[
				...refund.filter(isConnected),
				nodes.claim(),
				nodes.replay(),
				nodes.call(),
				nodes.confirm(),
				nodes.write(),
			],
			[...ORDER_FLOW.slice(0, 2), 'Claim Refund > Refund > Confirm', ...chains],
		);
		await scenario.deliver(createOrders('a'));
		await scenario.replayScheduled();
		expect(vendor.effects.map(({ path }) => path)).toEqual(['/charges']);
	});

	test('the CRM example keeps the deal when billing refuses the credential, and resumes', async () => {
		const scenario = await createScenario(n8n, {
			decide: ({ path, attempt }) =>
				path === '/invoices' && attempt === 1 ? { status: 401 } : 'ok',
		});
		const { store, vendor } = scenario;
		const secret = newSecret();
		const signing = await n8n.createCredential('webhookSigningSecret', { secret });
		const id = await n8n.publishExample('crm-then-invoice', {
			credentials: [store.credential, signing],
			vendorUrl: vendor.url,
		});
		await createSender(n8n.webhookUrl('deals'), secret)({ id: 'a' });
		await n8n.idle(id);
		expect(await scenario.getLetters()).toMatchObject([
			{ status: 'pending', reason: 'credentials', severity: 'critical' },
		]);
		await scenario.replayScheduled();
		expect(vendor.effects.map(({ method, path }) => `${method} ${path}`)).toEqual([
			'POST /deals',
			'POST /invoices',
		]);
	});
});

describe.concurrent('no item is dropped', () => {
	test('a duplicate does not end a loop, and a replay does not start it again', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('b', REJECTED);
		await scenario.publish(
			[nodes.loop(), nodes.claim(), nodes.replay(), nodes.call(), nodes.confirm(), nodes.write()],
			['Webhook > Split > Loop:1 > Claim > Call > Confirm > Loop', ...ORDER_FLOW.slice(1)],
		);
		await scenario.deliver(createOrders('a'));
		await scenario.deliver(createOrders('a', 'b', 'c'));
		await scenario.replayScheduled();
		expect(scenario.getCharged()).toEqual(['a', 'b', 'c']);
	});

	test.for(['continueRegularOutput', 'continueErrorOutput'])(
		'with the database down, Claim on %s gives the sender a 500',
		async (onError) => {
			const scenario = await createScenario(n8n, {
				databaseUrl: 'postgres://nobody:FAKE-password@127.0.0.1:1/none',
			});
			const { nodes } = scenario;
			const list = [
				nodes.webhook({ responseMode: 'responseNode' }),
				nodes.claim({}, { onError }),
				stockNode('Respond', 'respondToWebhook@1.4', { respondWith: 'noData' }),
			];
			await scenario.publish(list, [`${INTAKE} > Respond`]);
			expect(await scenario.deliver(createOrders('a'))).toBe(500);
			expect((await scenario.getLastExecution()).status).toBe('error');
		},
	);

	test('an invalid key in an answered batch becomes one letter, and the others run', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		const errorWorkflow = await scenario.publish(
			[stockNode('Error', 'errorTrigger'), nodes.write()],
			['Error > Write'],
		);
		await scenario.publish([nodes.claim(), nodes.call(), nodes.confirm()], ORDER_FLOW.slice(0, 1), {
			settings: { errorWorkflow },
		});
		await scenario.deliver([{ id: 'a' }, { amount: 1 }, { id: 'c' }]);
		expect((await scenario.getLastExecution()).error.message).toBe(
			"The key field 'id' is missing or empty [item 1]",
		);
		await until(
			'the error workflow',
			async () => (await n8n.executions(errorWorkflow, 'success')).length,
		);
		expect(scenario.getCharged()).toEqual(['a', 'c']);
		expect(await scenario.getLetters()).toMatchObject([
			{ payload: { amount: 1 }, queue: 'charge', reason: 'invalid_item' },
		]);
	});

	test.for([
		['was answered', {}, [], 1],
		['is told to deliver again', { responseMode: 'responseNode' }, ['Release > Respond'], 0],
	])('Release after a failure, when the sender %s', async ([, webhook, chains, letterCount]) => {
		const scenario = await createScenario(n8n, { decide: () => 503 });
		const { nodes } = scenario;
		const respond = chains.map(() =>
			stockNode('Respond', 'respondToWebhook@1.4', {
				respondWith: 'noData',
				options: { responseCode: 503 },
			}),
		);
		await scenario.publish(
			[
				nodes.webhook(webhook),
				nodes.claim(),
				nodes.call(),
				nodes.confirm({ operation: 'release' }, { name: 'Release' }),
				...respond,
			],
			[`${INTAKE} > Call:1 > Release`, ...chains],
		);
		expect(await scenario.deliver(createOrders('a'))).toBe(letterCount ? 200 : 503);
		expect(await scenario.getLetters()).toMatchObject(
			Array(letterCount).fill({ payload: { id: 'a' }, class: 'transient' }),
		);
		expect(await scenario.getKeys()).toEqual({ a: 'released' });
	});

	test('a field name typed as a fixed key is refused', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim({ keyFrom: 'expression', key: 'body.id' }), nodes.call(), nodes.confirm()],
			['Webhook > Claim > Call > Confirm'],
		);
		for (const id of ['a', 'b']) await scenario.post({ id });
		expect((await scenario.getLastExecution()).error.message).toContain('fixed text "body.id"');
		expect((await scenario.getLetters()).map(({ payload }) => payload.body.id)).toEqual(['a', 'b']);
		expect(scenario.vendor.requests).toEqual([]);
	});

	test.for(['If', 'Filter'])('an item that %s drops is released with no letter', async (name) => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim(), nodes[name.toLowerCase()]('$json.id === "a"'), nodes.call(), nodes.confirm()],
			[`${INTAKE} > ${name} > Call > Confirm`],
		);
		await scenario.deliver(createOrders('a', 'b'));
		expect([await scenario.getKeys(), await scenario.getLetters()]).toEqual([
			{ a: 'confirmed', b: 'released' },
			[],
		]);
	});

	test('the items of a loop that never started are replayed', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('b', '500-after-write');
		await scenario.publish(
			[
				nodes.claim(),
				nodes.replay(),
				nodes.loop(),
				nodes.call({}, { onError: 'stopWorkflow' }),
				nodes.confirm(),
			],
			[`${INTAKE} > Loop:1 > Call > Confirm > Loop`, 'Replay > Claim'],
		);
		await scenario.deliver(createOrders('a', 'b', 'c', 'd'));
		expect((await scenario.getLetters()).map((letter) => letter.class)).toEqual([
			'unknown',
			'transient',
			'transient',
		]);
		await scenario.replayScheduled();
		expect(scenario.getCharged()).toEqual(['a', 'b', 'c', 'd']);
	});

	test('a loop over alternatives still ends at the first success', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('first', 503);
		const list = [
			nodes.claim(),
			nodes.split('providers', { name: 'Providers' }),
			nodes.loop(),
			nodes.call(),
			nodes.confirm({ options: { acceptFailures: true } }),
		];
		await scenario.publish(list, [
			`${INTAKE} > Providers > Loop:1 > Call > Confirm`,
			'Call:1 > Loop',
		]);
		await scenario.deliver([{ id: 'a', providers: createOrders('first', 'second', 'third') }]);
		expect(scenario.getCharged()).toEqual(['second']);
	});

	test.for([
		[
			'all-items Code',
			(nodes) =>
				nodes.code('return [{ json: { count: $input.all().length } }];', { name: 'Whole' }),
		],
		['Convert to File', () => stockNode('Whole', 'convertToFile@1.1', { operation: 'csv' })],
		['Execute Once', (nodes) => nodes.set('{}', { name: 'Whole', executeOnce: true })],
	])(
		'%s after Throttle is refused, and gets the whole batch after Collect',
		async ([, createNode]) => {
			const scenario = await createScenario(n8n);
			const { nodes } = scenario;
			const list = [
				nodes.own('Throttle', 'throttle', { limiter: 'api', calls: 200 }),
				nodes.call(),
				nodes.own('Collect', 'throttle', { operation: 'collect' }),
				createNode(nodes),
			];
			const orders = createOrders('a', 'b', 'c');
			const refused = await scenario.runInEditor(list, ['Start > Throttle > Call > Whole'], orders);
			expect([refused.error.message, scenario.vendor.requests]).toEqual([
				expect.stringContaining('"Whole" needs the whole batch'),
				[],
			]);
			const collected = await scenario.runInEditor(
				list,
				['Start > Throttle > Call > Collect > Whole'],
				orders,
			);
			expect(collected.runData.Whole).toHaveLength(1);
		},
	);
});
