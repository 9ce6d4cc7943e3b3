import { describe, expect, test } from 'vitest';
import { sharedN8n, stockNode } from '../support/n8n.mjs';
import { REJECTED, createOrders, createScenario } from '../support/scenario.mjs';

const n8n = await sharedN8n();

const INTAKE = 'Webhook > Split > Claim';

/** Expects that the execution failed before any call, and that a letter holds each order. */
async function expectRefusal(scenario, orders, ...words) {
	const { error } = await scenario.getLastExecution();
	for (const word of words) expect(`${error.message}. ${error.description}`).toContain(word);
	expect(scenario.vendor.requests).toEqual([]);
	expect(await scenario.getLetters()).toMatchObject(
		orders.map((payload) => ({ payload, status: 'pending', reason: 'unsafe_workflow' })),
	);
}

describe.concurrent('a key is confirmed only with its effect', () => {
	test.for([
		[
			'Loop Over Items',
			(nodes) => nodes.loop(),
			['Claim > Loop:1 > Call > Loop > Confirm', 'Write > Loop'],
		],
		[
			'Merge',
			() => stockNode('Join', 'merge@3.2'),
			['Claim > Call > Join > Confirm', 'Write > Join:1'],
		],
		[
			'No Operation',
			() => stockNode('Join', 'noOp'),
			['Claim > Call > Join > Confirm', 'Write > Join'],
		],
	])(
		'failures that rejoin the good branch through %s keep their letters',
		async ([, createJoin, chains]) => {
			const scenario = await createScenario(n8n);
			const { nodes, vendor } = scenario;
			vendor.script('b', 422);
			await scenario.publish(
				[nodes.claim(), nodes.call(), nodes.write(), createJoin(nodes), nodes.confirm()],
				[INTAKE, 'Call:1 > Write', ...chains],
			);
			await scenario.deliver(createOrders('a', 'b', 'c'));
			expect(await scenario.getKeys()).toEqual({ a: 'confirmed', b: 'released', c: 'confirmed' });
			expect(await scenario.getLetters()).toMatchObject([
				{ business_id: 'b', status: 'pending', class: 'permanent' },
			]);
			expect((await scenario.getLastExecution()).status).toBe('success');
		},
	);

	test.for([
		['Record', ['Claim > Check > Call > Set > Record > Confirm', 'Record:1 > Write']],
		['Confirm', ['Claim > Call > Set > Confirm']],
	])(
		'a 503 under plain Continue that Edit Fields hides from %s becomes a letter',
		async ([, chains]) => {
			const scenario = await createScenario(n8n);
			const { nodes, vendor } = scenario;
			vendor.script('b', 503);
			const call = nodes.call({}, { onError: 'continueRegularOutput' });
			await scenario.publish(
				[
					nodes.claim(),
					nodes.check(),
					call,
					nodes.set('{ ref: $json.id }'),
					nodes.record(),
					nodes.confirm(),
					nodes.write(),
				],
				[INTAKE, ...chains],
			);
			await scenario.deliver(createOrders('a', 'b'));
			expect(await scenario.getKeys()).toEqual({ a: 'confirmed', b: 'released' });
			expect(await scenario.getLetters()).toMatchObject([
				{ payload: { id: 'b', amount: 101 }, class: 'transient', status_code: 503 },
			]);
		},
	);

	test.for([
		['Confirm', ['Backoff > Confirm']],
		['Claim', ['Backoff > Claim']],
		['nothing', []],
	])('Retry connected to %s is refused', async ([, chains]) => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim(), nodes.call(), nodes.confirm(), nodes.backoff()],
			[`${INTAKE} > Call > Confirm`, 'Call:1 > Backoff', ...chains],
		);
		await scenario.deliver(createOrders('a'));
		await expectRefusal(scenario, createOrders('a'), 'Retry output of "Backoff"', 'Connect Retry');
	});

	test('Never Error without the status is refused, in the editor too', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		const list = [
			nodes.claim({}, { onError: 'continueRegularOutput' }),
			nodes.call({ options: { response: { response: { neverError: true } } } }),
			nodes.confirm(),
		];
		const { error } = await scenario.runInEditor(
			list,
			['Start > Claim > Call > Confirm'],
			createOrders('test'),
		);
		expect(error.message).toContain("'Never Error'");
		await scenario.publish(list, [`${INTAKE} > Call > Confirm`]);
		await scenario.deliver(createOrders('a', 'b'));
		await expectRefusal(scenario, createOrders('a', 'b'), '"Call"', "'Never Error'");
	});

	test('a deactivated call is refused in production', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim(), nodes.call({}, { disabled: true }), nodes.confirm()],
			[`${INTAKE} > Call > Confirm`],
		);
		await scenario.deliver(createOrders('a'));
		await expectRefusal(scenario, createOrders('a'), '"Call" is deactivated');
	});

	test.for([
		['deactivated', { disabled: true }, {}],
		['pinned', {}, { Call: [{ json: { id: 'ch_1' } }, { json: { id: 'ch_2' } }] }],
	])(
		'a %s call in the editor confirms no key and resolves no letter',
		async ([, settings, pinData]) => {
			const scenario = await createScenario(n8n);
			const { nodes, vendor } = scenario;
			vendor.script('real', 422);
			await scenario.publish(
				[nodes.claim(), nodes.call(), nodes.confirm(), nodes.write()],
				[`${INTAKE} > Call > Confirm`, 'Call:1 > Write'],
			);
			await scenario.deliver(createOrders('real'));
			const before = await scenario.getLetters();

			const run = await scenario.runInEditor(
				[nodes.claim(), nodes.call({}, settings), nodes.confirm()],
				['Start > Claim > Call > Confirm'],
				createOrders('real', 'test'),
				pinData,
			);
			expect(run.json('Confirm')[0].idempotency).toMatchObject({ refused: 'simulated' });
			expect(await scenario.getKeys()).toEqual({ real: 'released', test: 'released' });
			expect(await scenario.getLetters()).toEqual(before);
		},
	);

	const COPY = 'map((item) => ({ json: { ...item.json } }))';
	test.for([
		[
			'sorts',
			`return $input.all().reverse().${COPY};`,
			{ a: 'released', b: 'confirmed', c: 'confirmed' },
			['a'],
		],
		[
			'keeps one item',
			`return $input.all().filter((item) => item.json.id === 'c').${COPY};`,
			{ a: 'released', b: 'released', c: 'confirmed' },
			[],
		],
	])('Code that %s without pairing settles the right keys', async ([, source, keys, lettered]) => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', 422);
		await scenario.publish(
			[nodes.claim(), nodes.code(source), nodes.call(), nodes.confirm(), nodes.write()],
			[`${INTAKE} > Code > Call > Confirm`, 'Call:1 > Write'],
		);
		await scenario.deliver(createOrders('a', 'b', 'c'));
		expect(await scenario.getKeys()).toEqual(keys);
		expect((await scenario.getLetters()).map(({ payload }) => payload.id)).toEqual(lettered);
	});

	test('Code that sorts and drops the keys is refused for a batch, whose letters then replay one by one', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		const code = nodes.code(
			'return $input.all().reverse().map((item) => ({ json: { id: item.json.id } }));',
		);
		await scenario.publish(
			[nodes.claim(), nodes.replay(), code, nodes.call(), nodes.confirm()],
			[`${INTAKE} > Code > Call > Confirm`, 'Replay > Claim'],
		);
		await scenario.deliver(createOrders('a', 'b'));
		await expectRefusal(scenario, createOrders('a', 'b'), '"Code"', "'pairedItem'");
		await scenario.replayOnRequest();
		expect([scenario.getCharged(), await scenario.getKeys()]).toEqual([
			['a', 'b'],
			{ a: 'confirmed', b: 'confirmed' },
		]);
	});

	test('Merge by position after a call that fails for one item settles the right keys', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		vendor.script('a', 422);
		const merge = stockNode('Merge', 'merge@3.2', {
			mode: 'combine',
			combineBy: 'combineByPosition',
		});
		await scenario.publish(
			[nodes.claim(), nodes.call(), merge, nodes.confirm(), nodes.write()],
			[`${INTAKE} > Call > Merge > Confirm`, 'Claim > Merge:1', 'Call:1 > Write'],
		);
		await scenario.deliver(createOrders('a', 'b', 'c'));
		expect(await scenario.getKeys()).toEqual({ a: 'released', b: 'confirmed', c: 'confirmed' });
		expect(await scenario.getLetters()).toMatchObject([{ business_id: 'a', status: 'pending' }]);
	});

	const order = { id: 'a', lines: createOrders('line-1', 'line-2', 'line-3') };
	test.for([
		[
			'line 2 of 3 in a loop',
			'line-2',
			['Claim > Lines > Loop:1 > Call > Confirm > Loop', 'Call:1 > Write > Loop'],
		],
		[
			'the second of two branches',
			'a',
			['Claim > Mail > Mailed', 'Claim > Call > Confirm', 'Call:1 > Write'],
		],
	])('when %s fails, a letter holds the whole item', async ([, failing, chains]) => {
		const scenario = await createScenario(n8n, {
			decide: ({ path, order }) => (path === '/charges' && order === failing ? REJECTED : 'ok'),
		});
		const { nodes } = scenario;
		const mail = [
			nodes.call({ path: '/mail' }, { name: 'Mail' }),
			nodes.confirm({}, { name: 'Mailed' }),
		];
		await scenario.publish(
			[
				nodes.claim(),
				nodes.split('lines', { name: 'Lines' }),
				nodes.loop(),
				...mail,
				nodes.call(),
				nodes.confirm(),
				nodes.write(),
			],
			[INTAKE, ...chains],
		);
		await scenario.deliver([order]);
		expect(await scenario.getKeys()).toEqual({ a: 'uncertain' });
		expect(await scenario.getLetters()).toMatchObject([
			{ payload: order, class: 'unknown', next_try_at: null },
		]);

		const smooth = { ...order, id: 'b', lines: createOrders('line-4', 'line-5') };
		await scenario.deliver([smooth]);
		expect((await scenario.getKeys()).b).toBe('confirmed');
	});

	test('an item of 150 lines in a loop is confirmed by its last line only', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		await scenario.publish(
			[
				nodes.claim(),
				nodes.split('lines', { name: 'Lines' }),
				nodes.loop(),
				nodes.call(),
				nodes.confirm(),
			],
			[`${INTAKE} > Lines > Loop:1 > Call > Confirm > Loop`],
		);
		await scenario.deliver([{ id: 'a', lines: createOrders(...Array(150).keys()) }]);
		const outputs = (await scenario.getLastExecution()).json('Confirm');
		expect(outputs.map(({ idempotency }) => idempotency.state)).toEqual([
			...Array(149).fill('pending'),
			'confirmed',
		]);
	});

	test('an item that Code rejects, and passes after a retry of its lookup, is confirmed', async () => {
		const scenario = await createScenario(n8n);
		const { nodes } = scenario;
		const code = nodes.code("if ($runIndex === 0) throw new Error('Not ready'); return items;", {
			onError: 'continueErrorOutput',
		});
		await scenario.publish(
			[
				nodes.claim(),
				nodes.call({ method: 'GET' }),
				code,
				nodes.confirm(),
				nodes.backoff(),
				nodes.write(),
			],
			[`${INTAKE} > Call > Code > Confirm`, 'Code:1 > Backoff > Call', 'Backoff:1 > Write'],
		);
		await scenario.deliver(createOrders('a'));
		expect([
			scenario.vendor.requests.length,
			await scenario.getKeys(),
			await scenario.getLetters(),
		]).toEqual([2, { a: 'confirmed' }, []]);
	});

	test('three claims that Aggregate joins for one call are confirmed together, or become letters together', async () => {
		const scenario = await createScenario(n8n, { orderOf: ({ ids }) => ids.join() });
		const { nodes, vendor } = scenario;
		vendor.script('d,e', 503);
		const aggregate = stockNode('Aggregate', 'aggregate', { aggregate: 'aggregateAllItemData' });
		const call = nodes.call({ body: '{ ids: $json.data.map((item) => item.id) }' });
		await scenario.publish(
			[nodes.claim(), aggregate, call, nodes.confirm(), nodes.write()],
			[`${INTAKE} > Aggregate > Call > Confirm`, 'Call:1 > Write'],
		);
		await scenario.deliver(createOrders('a', 'b', 'c'));
		await scenario.deliver(createOrders('d', 'e'));
		expect(await scenario.getKeys()).toEqual({
			a: 'confirmed',
			b: 'confirmed',
			c: 'confirmed',
			d: 'released',
			e: 'released',
		});
		expect(await scenario.getLetters()).toMatchObject(
			createOrders('d', 'e').map((payload) => ({ payload, class: 'transient' })),
		);
	});

	test.for([
		[false, 'uncertain'],
		[true, 'confirmed'],
	])(
		'a fallback call with Accept Failed Items set to %s leaves its key %s',
		async ([acceptFailures, state]) => {
			const scenario = await createScenario(n8n);
			const { nodes, vendor } = scenario;
			vendor.script('a', 503);
			const fallback = nodes.call({ path: '/fallback' }, { name: 'Fallback' });
			await scenario.publish(
				[nodes.claim(), nodes.call(), fallback, nodes.confirm({ options: { acceptFailures } })],
				[`${INTAKE} > Call > Confirm`, 'Call:1 > Fallback > Confirm'],
			);
			await scenario.deliver(createOrders('a'));
			expect([scenario.getCharged('/fallback'), await scenario.getKeys()]).toEqual([
				['a'],
				{ a: state },
			]);
		},
	);
});
