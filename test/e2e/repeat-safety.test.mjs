import { describe, expect, test } from 'vitest';
import { sharedN8n, stockNode, until } from '../support/n8n.mjs';
import { REJECTED, createOrders, createScenario } from '../support/scenario.mjs';

const n8n = await sharedN8n();

const INTAKE = 'Webhook > Split > Claim';
const RETRY_LOOP = [`${INTAKE} > Call > Confirm`, 'Call:1 > Backoff > Call', 'Backoff:1 > Write'];
const WAITS_FOR_PERSON = { status: 'pending', class: 'unknown', next_try_at: null };

describe.concurrent('no effect is repeated', () => {
	test.for(['before', 'after'])(
		'an email on a branch that runs %s a rejected call stops its replay',
		async (order) => {
			const scenario = await createScenario(n8n, {
				decide: ({ path }) => (path === '/charges' ? REJECTED : 'ok'),
			});
			const { nodes } = scenario;
			const calls = [nodes.call({ path: '/mail' }, { name: 'Mail' }), nodes.call()];
			await scenario.publish(
				[
					nodes.claim(),
					...(order === 'before' ? calls : calls.reverse()),
					nodes.confirm(),
					nodes.write(),
				],
				[`${INTAKE} > Call > Confirm`, 'Claim > Mail', 'Call:1 > Write'],
			);
			await scenario.deliver(createOrders('a'));
			expect(scenario.getCharged('/mail')).toEqual(['a']);
			expect(await scenario.getLetters()).toMatchObject([WAITS_FOR_PERSON]);
		},
	);

	test('an alert about a rejected call does not stop its replay', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', REJECTED);
		const alert = nodes.call({ path: '/alerts', body: '{}' }, { name: 'Alert' });
		await scenario.publish(
			[nodes.claim(), nodes.replay(), nodes.call(), nodes.confirm(), alert, nodes.write()],
			[`${INTAKE} > Call > Confirm`, 'Call:1 > Alert > Write', 'Replay > Claim'],
		);
		await scenario.deliver(createOrders('a'));
		await scenario.replayScheduled();
		expect([scenario.getCharged(), await scenario.getKeys()]).toEqual([['a'], { a: 'confirmed' }]);
	});

	test('a sub-workflow that charges and is then rate limited is not retried', async () => {
		const scenario = await createScenario(n8n, {
			decide: ({ path }) => (path === '/charges' ? 'ok' : REJECTED),
		});
		const { nodes } = scenario;
		const stops = { onError: 'stopWorkflow' };
		const called = stockNode('Called', 'executeWorkflowTrigger@1.1', {
			inputSource: 'passthrough',
		});
		const value = await scenario.publish(
			[called, nodes.call({}, stops), nodes.call({ path: '/mail' }, { ...stops, name: 'Mail' })],
			['Called > Call > Mail'],
		);
		const call = stockNode(
			'Call',
			'executeWorkflow@1.3',
			{ workflowId: { __rl: true, mode: 'id', value } },
			{ onError: 'continueErrorOutput' },
		);
		await scenario.publish(
			[nodes.claim(), call, nodes.confirm(), nodes.backoff(), nodes.write()],
			RETRY_LOOP,
		);
		await scenario.deliver(createOrders('a'));
		expect(scenario.getCharged()).toEqual(['a']);
		expect(await scenario.getLetters()).toMatchObject([WAITS_FOR_PERSON]);
	});

	test('a letter from a sub-workflow is in doubt if its caller had made a call', async () => {
		const scenario = await createScenario(n8n, {
			decide: ({ path }) => (path === '/charges' ? REJECTED : 'ok'),
		});
		const { nodes } = scenario;
		const called = stockNode('Called', 'executeWorkflowTrigger@1.1', {
			inputSource: 'passthrough',
		});
		const value = await scenario.publish(
			[called, nodes.call(), nodes.confirm(), nodes.write()],
			['Called > Call > Confirm', 'Call:1 > Write'],
		);
		const inner = stockNode('Inner', 'executeWorkflow@1.3', {
			workflowId: { __rl: true, mode: 'id', value },
		});
		const mail = nodes.call({ path: '/mail' }, { name: 'Mail' });
		const workflowId = await scenario.publish(
			[nodes.claim(), nodes.if('$json.id === "mailed"'), mail, inner],
			[`${INTAKE} > If > Mail`, 'Claim > Inner'],
		);
		for (const id of ['mailed', 'plain']) await scenario.deliver(createOrders(id));
		expect(await scenario.getLetters()).toMatchObject([
			WAITS_FOR_PERSON,
			{ class: 'transient', workflow_id: workflowId },
		]);
	});

	test('Retry On Fail on the call is refused, unless the call is safe to repeat', async () => {
		for (const safeToRepeat of [false, true]) {
			const scenario = await createScenario(n8n, { honoursKeys: true });
			const { nodes, vendor } = scenario;
			vendor.script('a', '500-after-write');
			const call = nodes.call({ sendsKey: true }, { retryOnFail: true, waitBetweenTries: 1 });
			await scenario.publish(
				[nodes.claim({ safeToRepeat }), call, nodes.confirm()],
				[`${INTAKE} > Call > Confirm`],
			);
			await scenario.deliver(createOrders('a'));
			expect(scenario.getCharged()).toEqual(safeToRepeat ? ['a'] : []);
			expect(await scenario.getLetters()).toMatchObject(
				safeToRepeat ? [] : [{ message: expect.stringContaining("'Retry On Fail'") }],
			);
		}
	});

	test.for([
		['sends no key', {}, { safeToRepeat: true }, 1],
		['has lost the key to Edit Fields', { sendsKey: true }, { safeToRepeat: true }, 1],
		['is declared harmless twice', {}, { safeToRepeat: true, safeBecause: 'harmless' }, 3],
	])('with Safe to Repeat, a call that %s', async ([, request, claim, requestCount]) => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', '500-after-write', '500-after-write');
		await scenario.publish(
			[
				nodes.claim(claim),
				nodes.set('{ id: $json.id }'),
				nodes.call(request),
				nodes.confirm(),
				nodes.backoff(),
				nodes.write(),
			],
			[`${INTAKE} > Set > Call > Confirm`, ...RETRY_LOOP.slice(1)],
		);
		await scenario.deliver(createOrders('a'));
		expect(vendor.requests).toHaveLength(requestCount);
		expect(await scenario.getLetters()).toMatchObject(requestCount === 1 ? [WAITS_FOR_PERSON] : []);
		const { hints } = (await scenario.getLastExecution()).runData.Claim[0];
		expect(hints.map(({ message }) => message)).toEqual(
			requestCount === 1 ? [expect.stringContaining('"Call", which does not send the key')] : [],
		);
	});

	test("Backoff Wait's own safety window ends when the vendor forgets the key", async () => {
		const scenario = await createScenario(n8n, {
			honoursKeys: true,
			decide: () => '500-after-write',
		});
		const { nodes, vendor } = scenario;
		const backoff = nodes.backoff({
			firstDelaySeconds: 1.5,
			options: { safeToRepeat: true, safeHours: 3 / 3600, jitter: 'none' },
		});
		await scenario.publish(
			[nodes.claim(), nodes.call({ sendsKey: true }), nodes.confirm(), backoff, nodes.write()],
			RETRY_LOOP,
		);
		await scenario.deliver(createOrders('a'));
		expect(vendor.requests).toHaveLength(2);
		expect(await scenario.getLetters()).toMatchObject([WAITS_FOR_PERSON]);
	});

	test.for([
		['with Claim', [`${INTAKE} > Call`], []],
		['without Claim', ['Webhook > Split > Call'], ['a']],
	])(
		'a call whose only output leads to Backoff Wait is refused %s',
		async ([, chains, charged]) => {
			const scenario = await createScenario(n8n);
			const { nodes } = scenario;
			const backoff = nodes.backoff({ options: { safeToRepeat: true, safeBecause: 'harmless' } });
			await scenario.publish(
				[nodes.claim(), nodes.call({}, { onError: 'stopWorkflow' }), backoff],
				[...chains, 'Call > Backoff > Call'],
			);
			await scenario.deliver(createOrders('a'));
			expect(scenario.getCharged()).toEqual(charged);
			expect((await scenario.getLastExecution()).error.description).toContain(
				'Continue (using error output)',
			);
		},
	);

	test.for(['Write', 'Backoff'])(
		'a timeout after a 503 makes the letter unknown when %s runs first',
		async (first) => {
			const scenario = await createScenario(n8n);
			const { nodes, vendor } = scenario;
			vendor.script('a', 503, 'timeout-after-write');
			vendor.script('b', 503);
			const handlers = [nodes.write(), nodes.backoff()];
			await scenario.publish(
				[
					nodes.claim(),
					nodes.call({ options: { timeout: 1500 } }),
					nodes.confirm(),
					...(first === 'Write' ? handlers : handlers.reverse()),
				],
				[`${INTAKE} > Call > Confirm`, 'Call:1 > Write', 'Call:1 > Backoff > Call'],
			);
			await scenario.deliver(createOrders('a', 'b'));
			expect(await scenario.getKeys()).toEqual({ a: 'uncertain', b: 'confirmed' });
			expect((await scenario.getLetters()).filter(({ closed_at }) => !closed_at)).toMatchObject([
				{ business_id: 'a', ...WAITS_FOR_PERSON },
			]);
		},
	);

	test('a Claim on an unrelated branch does not guard a replay', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', REJECTED);
		await scenario.publish(
			[
				nodes.replay(),
				nodes.call(),
				nodes.write({ queue: 'charge' }),
				nodes.claim({ scope: 'audit' }),
				nodes.confirm(),
			],
			['Webhook > Split > Call:1 > Write', 'Replay > Call', 'Replay > Claim > Confirm'],
		);
		await scenario.deliver(createOrders('a'));
		for (let round = 0; round < 3; round++) await scenario.replayScheduled();
		expect(scenario.getCharged()).toEqual(['a']);
		expect(await scenario.getLetters()).toMatchObject([WAITS_FOR_PERSON]);
	});

	async function pressRetry(executionId) {
		const { id } = await n8n.rest('POST', `/executions/${executionId}/retry`, {
			loadWorkflow: true,
		});
		return n8n.finished(id);
	}

	test.for([
		['after a replay', createOrders('b'), ['b']],
		['on a partly failed batch', createOrders('a', 'b'), ['a']],
	])("n8n's Retry repeats nothing %s", async ([, orders, charged]) => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('b', REJECTED);
		await scenario.publish(
			[nodes.claim(), nodes.replay(), nodes.call({}, { onError: 'stopWorkflow' }), nodes.confirm()],
			[`${INTAKE} > Call > Confirm`, 'Replay > Claim'],
		);
		await scenario.deliver(orders);
		const failed = await scenario.getLastExecution();
		await scenario.replayScheduled();
		const retried = await pressRetry(failed.id);
		expect(retried.error.message).toContain('dead letters');
		await pressRetry(retried.id);
		expect(scenario.getCharged()).toEqual(charged);
	});

	test("n8n's Retry skips the failed item of a loop and runs the rest", async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('b', '500-after-write');
		await scenario.publish(
			[nodes.loop(), nodes.claim(), nodes.call({}, { onError: 'stopWorkflow' }), nodes.confirm()],
			['Webhook > Split > Loop:1 > Claim > Call > Confirm > Loop'],
		);
		await scenario.deliver(createOrders('a', 'b', 'c'));
		await pressRetry((await scenario.getLastExecution()).id);
		expect([scenario.getCharged(), await scenario.getKeys()]).toEqual([
			['a', 'b', 'c'],
			{ a: 'confirmed', b: 'uncertain', c: 'confirmed' },
		]);
	});

	test("without a Claim, the letter and the alert warn against n8n's Retry", async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', 422);
		const errorWorkflow = await scenario.publish(
			[stockNode('Error', 'errorTrigger'), nodes.write(), nodes.own('Report', 'errorReport')],
			['Error > Write > Report'],
		);
		await scenario.publish(
			[nodes.call({}, { onError: 'stopWorkflow' })],
			['Webhook > Split > Call'],
			{ settings: { errorWorkflow } },
		);
		await scenario.deliver(createOrders('a'));
		const [{ id }] = await until(
			'the error workflow',
			async () =>
				(await n8n.executions(errorWorkflow, 'success')).length && n8n.executions(errorWorkflow),
		);
		expect((await n8n.execution(id)).json('Report')[0].text).toContain("Do not use n8n's Retry");
		expect((await scenario.getLetters())[0].message).toContain("Do not use n8n's Retry");
	});

	test('a running execution keeps a lease that is shorter than its work', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', { write: true, delayMs: 6000 });
		await scenario.publish(
			[nodes.claim({ options: { leaseSeconds: 2 } }), nodes.call(), nodes.confirm()],
			[`${INTAKE} > Call > Confirm`],
		);
		const delivery = scenario.deliver(createOrders('a'));
		await until('the first lease to have passed', () => Date.now() - vendor.requests[0]?.at > 3000);
		expect(await scenario.actOnLetters({ operation: 'getAll' })).toEqual([]);
		await delivery;
		expect([await scenario.getKeys(), await scenario.getLetters()]).toEqual([
			{ a: 'confirmed' },
			[],
		]);
	});

	test('a lease covers a wait that n8n stores', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, store } = scenario;
		await scenario.publish(
			[
				nodes.claim({ options: { leaseSeconds: 60 } }),
				nodes.wait(3600),
				nodes.call(),
				nodes.confirm(),
			],
			[`${INTAKE} > Wait > Call > Confirm`],
		);
		await fetch(n8n.webhookUrl(scenario.path), {
			method: 'POST',
			headers: { 'content-type': 'application/json' },
			body: JSON.stringify({ orders: createOrders('a') }),
		});
		await until(
			'the stored wait',
			async () => (await scenario.getLastExecution()).status === 'waiting',
		);
		const [{ seconds }] = await store.sql(
			'SELECT extract(epoch FROM lease_until - now())::int AS seconds FROM reliability_keys',
		);
		expect(seconds).toBeGreaterThan(3600);
	});

	test("an item's own deadLetter field chooses no key and changes no letter", async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('other', 422);
		await scenario.publish(
			[nodes.claim(), nodes.call(), nodes.confirm(), nodes.write()],
			[`${INTAKE} > Call > Confirm`, 'Call:1 > Write'],
		);
		await scenario.deliver(createOrders('a', 'other'));
		const [letter] = await scenario.getLetters();
		for (const key of [crypto.randomUUID(), letter.key_id])
			await scenario.deliver([
				{
					id: 'a',
					deadLetter: { id: Number(letter.id), token: crypto.randomUUID(), scope: 'charge', key },
				},
			]);
		expect(scenario.getCharged()).toEqual(['a']);
		expect(await scenario.getLetters()).toEqual([letter]);
	});

	test('a manual backfill that is stopped after its calls is not repeated', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		const backfill = [
			[nodes.claim(), nodes.call(), nodes.wait(30), nodes.confirm()],
			['Start > Claim > Call > Wait > Confirm'],
			createOrders('a', 'b', 'c'),
		];
		const executionId = await scenario.startInEditor(...backfill);
		await until('the calls', () => vendor.effects.length === 3);
		await n8n.stopExecution(executionId);
		await until('the letters', async () => (await scenario.getLetters()).length === 3);
		expect((await scenario.runInEditor(...backfill)).items('Claim', 2)).toHaveLength(3);
		expect(scenario.getCharged()).toEqual(['a', 'b', 'c']);
		expect(await scenario.getLetters()).toMatchObject(Array(3).fill(WAITS_FOR_PERSON));
	});

	test("a whole-item key ignores a delivery's headers, except the one that names its event", async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim({ keyFrom: 'item' }), nodes.call({ body: '$json.body' }), nodes.confirm()],
			['Webhook > Claim > Call > Confirm'],
		);
		for (const topic of ['orders/create', 'orders/create', 'orders/paid'])
			await scenario.post(
				{ id: 'a' },
				{ headers: { 'x-request-id': crypto.randomUUID(), 'x-shopify-topic': topic } },
			);
		expect(scenario.getCharged()).toEqual(['a', 'a']);
	});
});
