import { describe, expect, test } from 'vitest';
import { sharedN8n, startVendor, stockNode, until } from '../support/n8n.mjs';
import { createOrders, createScenario } from '../support/scenario.mjs';

const n8n = await sharedN8n();

const buildNodes = ({ nodes }, request, settings) => [
	nodes.claim(),
	nodes.check(),
	nodes.call(request, settings),
	nodes.record(),
	nodes.confirm(),
	nodes.write(),
];
const buildChains = (start) => [
	`${start} > Claim > Check > Call > Record > Confirm`,
	'Call:1 > Record:1 > Write',
];
const startTest = (scenario, orders, ...call) =>
	scenario.startInEditor(buildNodes(scenario, ...call), buildChains('Start'), orders);
const runTest = async (...args) => n8n.finished(await startTest(...args));

async function publishProduction(request) {
	const scenario = await createScenario(n8n);
	await scenario.publish(
		[...buildNodes(scenario, request?.(scenario)), scenario.nodes.replay()],
		[...buildChains('Webhook > Split'), 'Replay > Claim'],
	);
	return scenario;
}

describe.concurrent('the editor is not production', () => {
	test.for(['ok', 422, '500-after-write'])(
		'an ID that a sandbox answered with %s is New in production',
		async (reply) => {
			const scenario = await publishProduction();
			const sandbox = await startVendor({ decide: () => reply });
			await runTest(scenario, createOrders('a'), { url: sandbox.url });
			scenario.vendor.script('a', 503);
			await scenario.deliver([{ id: 'a', amount: 7 }]);
			expect((await scenario.getLetters()).filter(({ closed_at }) => !closed_at)).toMatchObject([
				{ manual: false, class: 'transient', payload: { amount: 7 } },
			]);
			await scenario.replayScheduled();
			expect(scenario.getCharged()).toEqual(['a']);
		},
	);

	test('an ID that was tested with another credential is New in production', async () => {
		const scenario = await publishProduction();
		const { id, name, type } = await n8n.createCredential('httpBearerAuth', {
			token: 'FAKE-sandbox',
		});
		await runTest(
			scenario,
			createOrders('a'),
			{ authentication: 'genericCredentialType', genericAuthType: type },
			{ credentials: [{ id, name, type }] },
		);
		await scenario.deliver(createOrders('a'));
		expect(scenario.vendor.requests.map(({ headers }) => headers.authorization)).toEqual([
			'Bearer FAKE-sandbox',
			undefined,
		]);
	});

	test('a real call from the editor to the same destination holds in production', async () => {
		const scenario = await publishProduction();
		await runTest(scenario, createOrders('a'));
		await scenario.deliver(createOrders('a'));
		expect([scenario.getCharged(), await scenario.getLetters()]).toEqual([['a'], []]);
	});

	test('where an expression computes the host, the delivery needs review', async () => {
		const computeUrl = ({ vendor }) => ({ url: `={{ '${vendor.url}' }}/charges` });
		const scenario = await publishProduction(computeUrl);
		await runTest(scenario, createOrders('a'), computeUrl(scenario));
		await scenario.deliver(createOrders('a'));
		expect(await scenario.getLetters()).toMatchObject([
			{ manual: false, class: 'unknown', reason: 'editor_run', next_try_at: null },
		]);
		expect(scenario.getCharged()).toEqual(['a']);
		await scenario.replayOnRequest({ didNotHappen: true });
		expect(await scenario.getKeys()).toEqual({ a: 'confirmed' });
	});

	test.for([
		['fails', { write: false, status: 503, delayMs: 4000 }],
		['succeeds', { write: true, delayMs: 4000 }],
	])(
		'a delivery while an editor run holds its key and then %s is charged once',
		async ([, reply]) => {
			const scenario = await publishProduction();
			scenario.vendor.script('a', reply);
			const executionId = await startTest(scenario, createOrders('a'));
			await until("the editor's call", () => scenario.vendor.requests.length);
			await scenario.deliver(createOrders('a'));
			await n8n.finished(executionId);
			await scenario.replayScheduled();
			expect([scenario.getCharged(), await scenario.getLetters()]).toMatchObject([
				['a'],
				[{ status: 'resolved' }],
			]);
		},
	);

	test("a sandbox run neither resolves nor replaces production's letter", async () => {
		const scenario = await publishProduction();
		scenario.vendor.script('a', 422);
		await scenario.deliver(createOrders('a'));
		const before = await scenario.getLetters();
		const sandbox = await startVendor();
		const runs = [
			await runTest(scenario, createOrders('a'), { url: sandbox.url }),
			await runTest(scenario, [{ id: 'a', amount: 1 }]),
		];
		for (const run of runs)
			expect(run.json('Claim', 2)).toMatchObject([{ idempotency: { reason: 'production_item' } }]);
		expect(await scenario.getLetters()).toEqual(before);
	});

	test('five 503s in the editor, or in a sub-workflow that it calls, leave the circuit closed', async () => {
		const scenario = await publishProduction();
		const endOutage = scenario.vendor.outage();
		await runTest(scenario, createOrders(...'12345'));
		const called = stockNode('Called', 'executeWorkflowTrigger@1.1', {
			inputSource: 'passthrough',
		});
		const value = await scenario.publish([called, ...buildNodes(scenario)], buildChains('Called'));
		await scenario.runInEditor(
			[
				stockNode('Inner', 'executeWorkflow@1.3', {
					workflowId: { __rl: true, mode: 'id', value },
				}),
			],
			['Start > Inner'],
			createOrders(...'vwxyz'),
		);
		endOutage();
		await scenario.deliver(createOrders('a'));
		expect([scenario.vendor.requests.length, scenario.getCharged()]).toEqual([11, ['a']]);
		expect((await scenario.getLetters()).map(({ manual }) => manual)).toEqual(Array(10).fill(true));
	});
});
