import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { leaseLetters } from '../../lib/store/replays.ts';
import { RECOVERY, PRUNING, runChores } from '../../lib/store/upkeep.ts';
import {
	TIMEOUT,
	TOKEN,
	claimNode,
	confirmNode,
	file,
	httpError,
	orderCanvas,
	orders,
	pause,
	vendor,
} from '../support/canvas.mjs';
import { credentialFor, useDatabase } from '../support/database.mjs';
import { node, run, step } from '../support/engine.mjs';
import { replayOnce } from '../support/replay.mjs';

const store = useDatabase();
const go = (nodes, input, options) =>
	run({ nodes, input, credentials: store.credentials, ...options });
const write = (parameters, settings, name = 'Write') =>
	node(name, 'deadLetterWrite', parameters, settings);
const queue = (operation, parameters, input) =>
	go([node('Queue', 'deadLetterQueue', { operation, ...parameters })], input);
const letters = async (filters) =>
	(await queue('getAll', { returnAll: true, filters })).json('Queue');
const keyStates = async () => (await store.rows('keys')).map(({ state }) => state);
const canvasOf = (charge, options) =>
	orderCanvas(charge, {
		backoff: { maxRetries: 0 },
		check: { options: { failureThreshold: 100 } },
		...options,
	});
const deliver = (canvas, input = orders(1), options) =>
	go(canvas.nodes, input, { ...canvas, ...options });
const replay = (canvas, name = 'charge') => replayOnce(store, name, canvas);
const throwing = step('Broken', () => Promise.reject(new Error('It broke')));

describe('Dead Letter Write', () => {
	test('keeps the claimed item whole, says where it failed, and holds no credential', async () => {
		const json = { id: 'a\0\ud800', 'na\0me': '\udc00 😀', nested: [{ z: 1, a: null }] };
		const charge = vendor({
			[json.id]: [
				{ status: 422, message: `No\0 \ud800 for ${TOKEN} at https://x.test/a?key=hush` },
			],
		});
		const { executionId } = await deliver(canvasOf(charge), undefined, {
			items: [{ json, binary: file('hello') }, ...orders(1).map((json) => ({ json }))],
		});
		const [letter] = await letters();
		expect(letter).toMatchObject({
			queue: 'charge',
			class: 'permanent',
			statusCode: 422,
			node: 'Charge',
			attempts: 1,
			workflowName: 'Orders',
			executionId,
			nextTryAt: null,
		});
		expect(letter.executionUrl).toBe(
			`http://127.0.0.1:5678/workflow/workflow-1/executions/${executionId}`,
		);
		expect(JSON.stringify(letter.payload)).toBe(JSON.stringify(json));
		expect(JSON.stringify(await store.rows('letters'))).not.toMatch(new RegExp(`${TOKEN}|hush`));

		await queue('replay', { letterId: ` #${letter.id} ` });
		await replay(canvasOf(charge));
		expect(charge.calls.at(-1)).toMatchObject({ json, binary: file('hello') });
		expect(await keyStates()).toEqual(['confirmed', 'confirmed']);
	});

	test('without a claim it keeps the input of the failing node, once however many paths report it', async () => {
		const nodes = [
			vendor({ same: [503, 503] }).node,
			write({}, { retryOnFail: true, waitBetweenTries: 1 }),
			write({}, {}, 'Other'),
			write({}, {}, 'After'),
		];
		const wires = ['Start > Charge', 'Charge:1 > Write', 'Charge:1 > Other', 'Write > After'];
		const order = { id: 'same', error: 'mine' };
		const result = await go(nodes, [order, order], { wires });
		const letter = { payload: order, queue: 'orders', attempts: 1, businessId: 'same' };
		expect(await letters()).toMatchObject([letter, letter]);
		expect(JSON.stringify(result.runData.Write)).not.toContain(TOKEN);
	});

	test('behind an alert that fails too, it still keeps the item and not the first error', async () => {
		const alert = step('Alert', () => [[{ json: { error: 'No chat' } }]], {
			onError: 'continueRegularOutput',
		});
		await go([vendor({ 'ord-0': [503] }).node, alert, write()], orders(1), {
			wires: ['Start > Charge', 'Charge:1 > Alert', 'Alert > Write'],
		});
		expect((await letters()).map(({ payload }) => payload)).toEqual(orders(1));
	});

	test('takes any item, also twice in a row', async () => {
		await go(
			[write({ queue: ' Review ' }), write({ queue: 'review' }, {}, 'Again')],
			[{ id: 7, error: 'mine' }],
		);
		expect(await letters()).toMatchObject([
			{ queue: 'review', payload: { id: 7, error: 'mine' }, class: 'unknown' },
		]);
	});

	test("an event that has workflow and execution fields of its own is not taken for n8n's", async () => {
		const event = { workflow: { id: 'build' }, execution: { id: 7 }, commit: 'abc' };
		await go([write()], [event]);
		expect(await letters()).toMatchObject([{ payload: event }]);
	});

	test('a circular or huge error is stored bounded', async () => {
		const json = httpError({ status: 500, message: 'x'.repeat(5_000_000) });
		json.error.cause = json.error;
		await go([step('Charge', () => [[{ json }]]), write()], orders(1));
		const [letter] = await letters();
		expect(letter.payload).toEqual(orders(1)[0]);
		expect(JSON.stringify(letter).length).toBeLessThan(4000);
	});

	test('one error for a whole batch gives a letter for every item', async () => {
		const batchNode = step('Charge', () => [[{ json: { error: 'deadlock detected' } }]], {
			onError: 'continueRegularOutput',
		});
		await go([batchNode, write()], orders(3));
		expect(await letters()).toMatchObject(
			orders(3).map((payload) => ({ payload, class: 'unknown' })),
		);
	});

	test('an item whose first write went through is not replayed from its Claim', async () => {
		const nodes = [
			claimNode(),
			vendor().node,
			vendor({ 'ch_ord-0': [503] }, { name: 'Invoice' }).node,
			write(),
		];
		await go(nodes, orders(1), {
			wires: ['Start > Claim', 'Claim > Charge', 'Charge > Invoice', 'Invoice:1 > Write'],
		});
		expect(await letters()).toMatchObject([
			{ class: 'unknown', nextTryAt: null, payload: orders(1)[0] },
		]);
	});

	test.each([true, false])(
		'a failed part of a split item is kept (error branch first: %s)',
		async (errorFirst) => {
			const split = step('Split', () => [[{ json: { id: 'line-1' } }, { json: { id: 'line-2' } }]]);
			const ends = errorFirst ? [write(), confirmNode()] : [confirmNode(), write()];
			const wires = [
				'Start > Claim',
				'Claim > Split',
				'Split > Charge',
				'Charge > Confirm',
				'Charge:1 > Write',
			];
			await go([claimNode(), split, vendor({ 'line-2': [503] }).node, ...ends], orders(1), {
				wires,
			});
			expect(await letters()).toMatchObject([
				{ status: 'pending', payload: orders(1)[0], class: 'unknown' },
			]);
		},
	);

	test('Needs Review wired to it adds no second letter', async () => {
		await go([claimNode(), vendor().node], orders(1));
		const result = await go([claimNode(), write()], orders(1), {
			wires: ['Start > Claim', 'Claim:2 > Write'],
		});
		expect(await letters()).toMatchObject([{ id: result.json('Write')[0].deadLetter.id }]);
	});

	test('a letter from the editor never replays by itself', async () => {
		await deliver(canvasOf(vendor({ 'ord-0': [503] })), orders(1), { mode: 'manual' });
		expect(await letters()).toMatchObject([{ class: 'transient', manual: true, nextTryAt: null }]);
	});
});

describe('recovery', () => {
	test.each([
		['throws', throwing, 'It broke'],
		['drops the item', step('Filter', () => [[]]), 'ended without'],
	])('a claim becomes a letter at once when the execution %s', async (_, last, message) => {
		await go([claimNode(), last, confirmNode()], orders(2));
		const found = (await letters()).sort((a, b) => a.businessId.localeCompare(b.businessId));
		expect(found).toMatchObject(
			orders(2).map((payload) => ({
				payload,
				class: 'unknown',
				message: expect.stringContaining(message),
			})),
		);
	});

	test('a claim that fell silent becomes a letter when its lease ends', async () => {
		const hold = pause();
		void go([claimNode({ safeToRepeat: true, safeBecause: 'harmless' }), hold.node], orders(1));
		await hold.reached;
		await store.advance(890);
		expect(await letters()).toEqual([]);
		await store.advance(11);
		expect(await letters()).toMatchObject([
			{ reason: 'lease_ended', payload: orders(1)[0], nextTryAt: expect.any(String) },
		]);
	});

	const errorWorkflow = (failed, saved = failed.result.data) => {
		const execution = {
			id: failed.executionId,
			error: JSON.parse(JSON.stringify({ ...failed.error, message: failed.error.message })),
			lastNodeExecuted: 'Broken',
			mode: 'webhook',
		};
		const additionalData = { getRunExecutionData: async () => saved };
		return go([write()], [{ execution, workflow: { id: 'workflow-1', name: 'Orders' } }], {
			additionalData,
			workflowId: 'errors',
		});
	};

	test('an error workflow adds no letter to those of the claims', async () => {
		const failed = await go([claimNode(), throwing], orders(2));
		for (const saved of [failed.result.data, null]) {
			const [{ deadLetter }] = (await errorWorkflow(failed, saved)).json('Write');
			expect(deadLetter).toMatchObject({
				recovered: true,
				ids: [1, 2].map(() => expect.any(Number)),
			});
		}
		expect(await letters()).toMatchObject([
			{ attempts: 1, tries: 0 },
			{ attempts: 1, tries: 0 },
		]);
	});

	test('without claims it recovers the items from the failed execution, or says that it could not', async () => {
		const failed = await go([throwing], orders(2));
		await errorWorkflow(failed);
		await errorWorkflow(failed);
		expect(await letters()).toMatchObject(
			orders(2).map((payload) => ({
				payload,
				class: 'unknown',
				queue: 'orders',
				executionId: failed.executionId,
			})),
		);
		const unsaved = await errorWorkflow(await go([throwing], orders(1)), null);
		expect(unsaved.json('Write')[0].deadLetter.recovered).toBe(false);
		expect((await letters()).at(-1)).toMatchObject({ payload: null, reason: 'item_not_recovered' });
	});

	test('it also recovers the items that still waited at Throttle', async () => {
		const failed = await go(
			[node('Throttle', 'throttle', { limiter: 'api' }), throwing],
			orders(3),
		);
		await errorWorkflow(failed);
		const classes = ['unknown', 'transient', 'transient'];
		expect(await letters()).toMatchObject(
			orders(3).map((payload, at) => ({ payload, class: classes[at] })),
		);
	});

	test('an open letter and its key outlive the retention, and closed ones are pruned', async () => {
		await deliver(canvasOf(vendor({ 'ord-0': [TIMEOUT], 'ord-1': [422] })), orders(3));
		await queue('discard', { select: 'filter', filters: { class: ['permanent'] } });
		await store.advance(400 * 86_400);
		await runChores(store.db, PRUNING);
		expect(await letters()).toMatchObject([{ businessId: 'ord-0' }]);
		expect(await keyStates()).toEqual(['uncertain']);
		await store.advance(400 * 86_400);
		expect((await go([claimNode()], orders(1))).items('Claim', 2)).toHaveLength(1);
	});
});

describe('replay', () => {
	test('a transient letter is tried on the slow schedule, with the same key, and then waits', async () => {
		const charge = vendor({ 'ord-0': Array(9).fill(503) });
		const canvas = canvasOf(charge);
		await deliver(canvas);
		for (const minutes of [1, 5, 30, 120, 360]) {
			await store.advance(minutes * 60 - 5);
			expect(await replay(canvas)).toBeUndefined();
			await store.advance(6);
			await replay(canvas);
		}
		expect(await letters()).toMatchObject([
			{ status: 'pending', attempts: 6, tries: 5, nextTryAt: null },
		]);
		expect(new Set(charge.calls.map(({ json }) => json.idempotency.key)).size).toBe(1);
	});

	test('it never comes before the time that the failure named', async () => {
		await deliver(
			canvasOf(vendor({ 'ord-0': [{ status: 429, headers: { 'retry-after': '7200' } }] })),
		);
		await store.advance(7190);
		expect(await replay(canvasOf(vendor()))).toBeUndefined();
		await store.advance(20);
		await replay(canvasOf(vendor()));
		expect(await letters()).toMatchObject([
			{ status: 'resolved', actions: [{ by: expect.stringContaining('Confirm') }] },
		]);
	});

	// PgBouncer reports a missing database as a lost connection, so this goes to Postgres itself.
	test('a trigger with a wrong credential does not start', async () => {
		const credentials = {
			reliabilityPostgres: credentialFor(process.env.TEST_DATABASE_URL, { database: 'nothing' }),
		};
		await expect(replayOnce({ credentials }, 'charge', { nodes: [] })).rejects.toThrow(
			'does not exist',
		);
	});

	test('being blocked uses up no try', async () => {
		await go([node('Open', 'circuitBreaker', { operation: 'forceOpen', circuit: 'payments' })]);
		const canvas = canvasOf(vendor());
		await deliver(canvas);
		for (let round = 0; round < 8; round++) {
			await store.advance(61);
			expect(await replay(canvas)).toBeDefined();
		}
		expect(await letters()).toMatchObject([{ tries: 0, attempts: 0, reason: 'circuit_open' }]);
	});

	test('an unknown outcome replays only while that is safe', async () => {
		const canvas = canvasOf(vendor({ 'ord-0': [TIMEOUT, 503] }, { sendsKey: true }), {
			claim: { safeToRepeat: true },
		});
		await deliver(canvas);
		await store.advance(61);
		expect(await replay(canvas)).toBeDefined();
		await store.advance(24 * 3600);
		expect(await replay(canvas)).toBeUndefined();
		expect(await letters({ waitingForPerson: true })).toMatchObject([
			{ class: 'unknown', attempts: 2 },
		]);
	});

	test('a person says whether an unknown outcome happened', async () => {
		const charge = vendor({ 'ord-0': [TIMEOUT], 'ord-1': [TIMEOUT] });
		await deliver(canvasOf(charge), orders(2));
		const [happened, didNot] = await letters();
		expect((await queue('replay', {}, [didNot])).error.message).toContain(
			'may already have gone through',
		);
		expect((await queue('replay', { select: 'filter' })).json('Queue')).toEqual([]);

		await queue('resolve', { note: 'Seen at the bank', options: { by: 'on-call' } }, [happened]);
		await queue('resolve', { outcome: 'didNotHappen' }, [didNot]);
		await queue('replay', {}, [didNot]);
		await replay(canvasOf(charge));
		expect(charge.ids()).toEqual(['ord-0', 'ord-1', 'ord-1']);
		expect(await keyStates()).toEqual(['confirmed', 'confirmed']);
		expect((await letters())[0].actions).toMatchObject([
			{ action: 'resolve', by: 'on-call', note: 'Seen at the bank' },
		]);
	});

	test('an edited payload is replayed past Compare Fields, and the original is kept', async () => {
		const charge = vendor({ 'ord-0': [422] });
		const canvas = canvasOf(charge, { claim: { options: { compareFields: 'amount' } } });
		await deliver(canvas);
		await queue('editPayload', { letterId: '1', payload: '{"id": "ord-0", "amount": 5}\n' });
		await queue('replay', { letterId: '1' });
		await replay(canvas);
		expect(charge.calls[1].json).toMatchObject({
			amount: 5,
			idempotency: { keyId: charge.calls[0].json.idempotency.key },
		});
		expect(await letters()).toMatchObject([{ status: 'resolved', originalPayload: orders(1)[0] }]);
	});

	test.each([
		['{"id": 12345678901234567890}', 'The number 12345678901234567890 is too large'],
		['{"id": 1,}', 'not valid JSON at line 1'],
		['={{ [1] }}', 'not a JSON object'],
	])('the edit %s is refused, and the letter keeps its payload', async (payload, message) => {
		await go([write()], orders(1));
		const { error } = await queue('editPayload', { letterId: '1', payload });
		expect(error.message).toContain(message);
		expect(await letters()).toMatchObject([{ payload: orders(1)[0], originalPayload: null }]);
	});

	test('a new delivery of a released key uses up no try, and resolves its letter', async () => {
		const canvas = canvasOf(vendor({ 'ord-0': [503, 503] }));
		await deliver(canvas);
		await deliver(canvas);
		expect(await letters()).toMatchObject([{ attempts: 2, tries: 0 }]);
		await deliver(canvas);
		expect(await letters()).toMatchObject([{ status: 'resolved' }]);
	});

	test("two replayers never share a letter, and a killed one's come back", async () => {
		await deliver(
			canvasOf(vendor(Object.fromEntries(orders(90).map(({ id }) => [id, [422]])))),
			orders(90),
		);
		await queue('replay', { select: 'filter', maxLetters: 100 });
		const lease = () =>
			leaseLetters(store.db, { queue: 'charge' }, 20, {
				token: crypto.randomUUID(),
				seconds: 45,
				guarded: true,
			});
		const ids = (await Promise.all(Array.from({ length: 5 }, lease))).flat().map(({ id }) => id);
		expect(ids.toSorted((a, b) => a - b)).toEqual(orders(90).map((_, at) => at + 1));
		expect((await queue('discard', { letterId: '1' })).error.message).toContain('being replayed');
		await store.advance(46);
		await runChores(store.db, RECOVERY);
		expect(await lease()).toHaveLength(20);
	});

	test('a letter without a key is resolved by Confirm or Resolve, and by nothing else', async () => {
		const fail = () =>
			go([vendor({ 'ord-0': [503] }).node, write({ queue: 'plain' })], orders(1), {
				wires: ['Start > Charge', 'Charge:1 > Write'],
			});
		const endings = [
			[claimNode(), vendor().node, confirmNode()],
			[vendor().node, node('Done', 'deadLetterQueue', { operation: 'resolve' })],
			[vendor().node],
		];
		for (const nodes of endings) {
			await fail();
			await store.advance(61);
			await replay({ nodes }, 'plain');
		}
		expect(await letters()).toMatchObject([
			{ status: 'resolved' },
			{ status: 'resolved' },
			{ status: 'pending', class: 'unknown', nextTryAt: null },
		]);
	});

	test('a replay without a key that fails after its first write waits for a person', async () => {
		await go([vendor({ 'ord-0': [503] }).node, write({ queue: 'plain' })], orders(1), {
			wires: ['Start > Charge', 'Charge:1 > Write'],
		});
		await store.advance(61);
		const nodes = [vendor().node, vendor({ 'ch_ord-0': [503] }, { name: 'Invoice' }).node, write()];
		await replay(
			{ nodes, wires: ['Start > Charge', 'Charge > Invoice', 'Invoice:1 > Write'] },
			'plain',
		);
		expect(await letters()).toMatchObject([{ class: 'unknown', nextTryAt: null }]);
	});

	test('a replay without a key that fails again is the same letter', async () => {
		const canvas = {
			nodes: [vendor({ 'ord-0': [503, 503] }).node, write({ queue: 'plain' })],
			wires: ['Start > Charge', 'Charge:1 > Write'],
		};
		await deliver(canvas);
		await store.advance(61);
		await replay(canvas, 'plain');
		expect(await letters()).toMatchObject([
			{ attempts: 2, tries: 1, class: 'transient', payload: orders(1)[0] },
		]);
	});
});

test('Get Many filters, Statistics counts and Delete erases', async () => {
	await deliver(
		canvasOf(vendor({ 'ord-0': [503], 'ord-1': [422], 'ord-2': [TIMEOUT] })),
		orders(3),
	);
	await store.advance(120);
	await go([write({ queue: 'other' })], [{ id: 'x' }], { workflowName: 'Sync' });
	const found = async (filters) => (await letters(filters)).map(({ businessId }) => businessId);
	expect(await found({ class: ['transient', 'permanent'] })).toEqual(['ord-0', 'ord-1']);
	expect(await found({ severity: ['high'], olderThanMinutes: '1' })).toEqual(['ord-2']);
	expect(await found({ workflow: 'sync ' })).toEqual(['x']);
	expect(await found({ businessId: ' ord-1' })).toEqual(['ord-1']);
	expect(await found({ afterId: 3, status: ['pending'] })).toEqual(['x']);
	expect((await queue('statistics')).json('Queue')).toMatchObject([
		{
			queue: 'charge',
			pending: 3,
			waitingForPerson: 2,
			oldestAgeSeconds: expect.toSatisfy((age) => age >= 120),
		},
		{ queue: 'other', pending: 1 },
	]);
	const blank = await queue('delete', {
		select: 'filter',
		filters: { businessId: '={{ $json.nothing }}' },
	});
	expect(blank.error.message).toContain('has no value');
	expect((await queue('delete', { letterId: '4' })).json('Queue')).toEqual([
		{ deleted: true, id: 4 },
	]);
	expect((await queue('get', { letterId: '4' })).error.message).toContain('There is no letter 4');
});

test('items that outgrow one statement are claimed, written, edited and listed whole', async () => {
	const input = orders(5).map((order) => ({ ...order, scan: order.id.repeat(250_000) }));
	const declined = vendor(Object.fromEntries(input.map(({ id }) => [id, [422]])));
	const queries = vi.spyOn(pg.Client.prototype, 'query');
	onTestFinished(() => queries.mockRestore());
	await deliver(canvasOf(declined), input);
	const edits = (await letters()).map(({ id, payload }) => ({
		id,
		to: { ...payload, seen: true },
	}));
	await queue('editPayload', { letterId: '={{ $json.id }}', payload: '={{ $json.to }}' }, edits);

	const stored = (await letters()).toSorted((a, b) => a.payload.id.localeCompare(b.payload.id));
	expect(stored.map(({ originalPayload }) => originalPayload)).toEqual(input);
	expect(stored.map(({ payload }) => payload)).toEqual(
		input.map((item) => ({ ...item, seen: true })),
	);
	const sizes = queries.mock.calls.map(([, values = []]) => values.join().length);
	expect(Math.max(...sizes)).toBeLessThan(3_000_000);
});
