import { describe, expect, test } from 'vitest';
import {
	TIMEOUT,
	claimNode,
	confirmNode,
	file,
	orders,
	pause,
	vendor,
} from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run, step } from '../support/engine.mjs';

const store = useDatabase();
const go = (nodes, input, options) =>
	run({ nodes, input, credentials: store.credentials, ...options });
const once = (input, claim, options) =>
	go([claimNode(claim), vendor().node, confirmNode()], input, options);
const keyNode = (operation, parameters) => claimNode({ operation, ...parameters }, {}, 'Key');
const routes = (result) => [0, 1, 2].map((output) => result.items('Claim', output).length);
const states = async () => (await store.rows('keys')).map(({ state }) => state);
const confirmedIds = async (scope) =>
	(await store.rows('keys'))
		.filter((key) => key.scope === scope && key.state === 'confirmed')
		.map((key) => key.business_id);
const HARMLESS = { safeToRepeat: true, safeBecause: 'harmless' };
const order = { id: 'ord-1', amount: 100 };

/** An execution that holds its claim until `finish()`. */
async function holding(claim, last = confirmNode()) {
	const hold = pause();
	const running = go([claimNode(claim), hold.node, last], [order]);
	await hold.reached;
	return { finish: () => (hold.open(), running) };
}

describe('Claim', () => {
	test('a file too large for a whole-item key fails only its own item', async () => {
		const huge = { id: 'filesystem-v2:scan', bytes: 65 * 2 ** 20, mimeType: 'image/png', data: '' };
		const items = [{ json: { id: 1 } }, { json: { id: 2 }, binary: { huge } }];
		const claim = claimNode(
			{ operation: 'skipDuplicates', keyFrom: 'item' },
			{ onError: 'continueErrorOutput' },
		);
		const result = await go([claim], undefined, { items });
		expect(result.json('Claim')).toMatchObject([{ id: 1 }]);
		expect(result.json('Claim', 3)).toMatchObject([
			{ id: 2, error: expect.stringContaining('64 MiB [item 1]') },
		]);
	});

	test('a confirmed key is a Duplicate that hands back what Confirm kept', async () => {
		const confirm = confirmNode({ options: { resultFields: 'paid' } });
		const first = await go([claimNode(), vendor().node, confirm], [order]);
		const second = await go([claimNode({}, {}, 'Renamed')], [order], { workflowId: 'imported' });
		const { key } = first.json('Claim')[0].idempotency;
		const idempotency = {
			key,
			scope: 'charge',
			state: 'confirmed',
			destinationId: 'ch_ord-1',
			result: { paid: true },
		};
		expect(second.json('Renamed', 1)).toEqual([{ ...order, idempotency }]);
		expect(await store.rows('keys')).toMatchObject([{ payload: null, files: null }]);
	});

	test('50 claims at once give one New', async () => {
		const results = await Promise.all(Array.from({ length: 50 }, () => once([order])));
		expect(results.flatMap((result) => result.items('Claim'))).toHaveLength(1);
		expect(results.flatMap((result) => result.items('Claim', 1))).toHaveLength(49);
	});

	test('batches that overlap in opposite orders give one New for each key', async () => {
		const batches = [orders(500), orders(500).reverse(), orders(500)];
		const results = await Promise.all(batches.map((batch) => once(batch)));
		expect(results.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
		expect(results.flatMap((result) => result.items('Claim'))).toHaveLength(500);
	});

	test('a key twice in a batch, or on two runs of the node, is New once', async () => {
		expect(routes(await once([order, order]))).toEqual([1, 1, 0]);
		const nodes = [step('Copy', (items) => [items]), claimNode()];
		const wires = ['Start > Claim', 'Start > Copy', 'Copy > Claim'];
		expect(routes(await go(nodes, [{ id: 'other' }], { wires }))).toEqual([1, 1, 0]);
	});

	test('scope and field names count the same however they are typed', async () => {
		await once([{ id: 42 }]);
		for (const keyFields of [' id, ', '$json.id', '={{ $json.id }}']) {
			expect(routes(await once([{ id: ' 42\n' }], { scope: ' Charge\n', keyFields }))).toEqual([
				0, 1, 0,
			]);
		}
		expect(
			routes(await once([{ n: 42 }], { keyFrom: 'expression', key: '={{ $json.n }}' })),
		).toEqual([0, 1, 0]);
	});

	test('an expression that only reads a field gives what n8n would', async () => {
		const keyOf = async (key, json) => {
			const result = await go(
				[claimNode({ operation: 'deriveKey', keyFrom: 'expression', key })],
				[json],
			);
			return result.error?.message ?? result.json('Claim')[0].idempotency.key;
		};
		for (const id of ['a', 0, false, '', null, undefined, ['a', 1], { n: 1 }, '={{ 1 }}']) {
			expect(await keyOf('={{ $json.a.id }}', { a: { id } })).toBe(
				await keyOf("={{ $json['a']['id'] }}", { a: { id } }),
			);
		}
	});

	test('a key past its retention is New before it is pruned', async () => {
		await once([order]);
		await store.advance(29 * 86_400);
		expect(routes(await once([order]))).toEqual([0, 1, 0]);
		await store.advance(2 * 86_400);
		expect(routes(await once([order]))).toEqual([1, 0, 0]);
	});

	test('in the editor a bad key names its item and field, and nothing is claimed', async () => {
		const { error } = await once([order, { ID: 'ord-2' }], {}, { mode: 'manual' });
		expect(error.message).toBe("The key field 'id' is missing or empty [item 1]");
		expect(error.description).toContain("'ID'");
		expect(await states()).toEqual([]);
	});

	test('in production a bad key becomes a letter, and the execution fails after the other items', async () => {
		const { error } = await once([order, { ID: 'ord-2' }]);
		expect(error.message).toBe("The key field 'id' is missing or empty [item 1]");
		expect(await states()).toEqual(['confirmed']);
		expect(await store.rows('letters')).toMatchObject([
			{ queue: 'charge', reason: 'invalid_item', payload: '{"ID":"ord-2"}' },
		]);
	});

	test.each([
		'=order-{{ $json.nothing }}',
		'={{ $json.id }}-{{ $json.nothing }}-{{ $json.id }}',
		'={{ $json.id }}{{ $json.nothing }}',
		'={{ $json.id }}-{{ $json.nothing }}',
		'={{ $json.nothing }}-{{ $json.id }}',
	])('an expression with a hole is refused: %s', async (key) => {
		const { error } = await once([order], { keyFrom: 'expression', key });
		expect(error.message).toBe("In 'Key', {{ $json.nothing }} has no value [item 0]");
	});

	test('under Continue a bad item goes to Needs Review and the others go on', async () => {
		const result = await go(
			[claimNode({}, { onError: 'continueRegularOutput' })],
			[{ amount: 1 }, order],
		);
		expect(routes(result)).toEqual([1, 0, 1]);
		expect(result.items('Claim', 2)[0]).toMatchObject({
			json: { amount: 1 },
			pairedItem: { item: 0 },
		});
	});

	test('an item past a limit is refused before any work', async () => {
		const deep = Array.from({ length: 501 }).reduce((inner) => ({ inner }), {});
		const large = { json: order, binary: file('x'.repeat(64 * 1024 * 1024 + 1)) };
		const refusals = [
			[{ json: { ...order, deep } }, 'nested more than 500'],
			[{ json: { ...order, text: 'x'.repeat(32 * 1024 * 1024) } }, 'larger than 32 MiB'],
			[{ json: { id: 'x'.repeat(4097) } }, 'longer than 4096'],
			[large, 'larger than 64 MiB'],
		];
		for (const [item, message] of refusals) {
			expect((await go([claimNode()], undefined, { items: [item] })).error.message).toContain(
				message,
			);
		}
		expect(await states()).toEqual([]);
	});

	test('compared fields tell a repeat from a reused key', async () => {
		const claim = { options: { compareFields: 'cart' } };
		await once([{ id: 1, cart: { a: 1, b: 2 } }], claim);
		expect(routes(await once([{ id: 1, cart: { b: 2, a: '1' } }], claim))).toEqual([0, 1, 0]);
		const changed = { id: 1, cart: { a: 1, b: 3 } };
		expect(routes(await once([changed, changed], claim))).toEqual([0, 0, 2]);
		expect(routes(await once([changed], claim))).toEqual([0, 0, 1]);
		expect(await store.rows('letters')).toMatchObject([
			{ reason: 'key_conflict', queue: 'charge', payload: JSON.stringify(changed) },
		]);
		expect(await states()).toEqual(['confirmed']);
	});

	test('a reused key inside one batch needs review too', async () => {
		const result = await once([order, { ...order, amount: 5 }, order], {
			options: { compareFields: 'amount' },
		});
		expect(routes(result)).toEqual([1, 1, 1]);
		expect(await store.rows('letters')).toHaveLength(1);
	});

	test('a whole-item key ignores property order and sees files', async () => {
		const claim = [claimNode({ keyFrom: 'item', operation: 'skipDuplicates' })];
		const items = [
			{ json: { a: 1, b: 2 } },
			{ json: { b: 2, a: 1 } },
			{ json: { a: 1, b: 2 }, binary: file('x') },
		];
		expect(routes(await go(claim, undefined, { items }))).toEqual([2, 1, 0]);
	});

	test('in the editor an unconfirmed key is New again, with a hint and no letter', async () => {
		await go([claimNode()], [order], { mode: 'manual' });
		const again = await go([claimNode()], [order], { mode: 'manual' });
		expect(routes(again)).toEqual([1, 0, 0]);
		expect(again.hints('Claim')[0]).toContain('Add Confirm');
		expect(await store.rows('letters')).toEqual([]);

		await go([confirmNode()], again.json('Claim'), { mode: 'manual' });
		expect(routes(await go([claimNode()], [order], { mode: 'manual' }))).toEqual([0, 1, 0]);
	});
});

describe('a lease that ends', () => {
	test('sends the next delivery to Needs Review, and a late Confirm resolves the letter', async () => {
		const first = await holding();
		await store.advance(901);
		expect(routes(await once([order]))).toEqual([0, 0, 1]);
		expect(routes(await once([order]))).toEqual([0, 0, 1]);
		expect(await store.rows('letters')).toMatchObject([
			{ class: 'unknown', next_try_at: null, payload: JSON.stringify(order) },
		]);
		await first.finish();
		expect(await states()).toEqual(['confirmed']);
		expect(await store.rows('letters')).toMatchObject([{ status: 'resolved' }]);
	});

	test.each([
		['Confirm', confirmNode()],
		['Release', node('Last', 'idempotencyKey', { operation: 'release' })],
		['Dead Letter Write', node('Last', 'deadLetterWrite')],
	])("leaves the successor's row alone when the stale owner runs %s", async (_, last) => {
		const stale = await holding(HARMLESS, last);
		await store.advance(901);
		const successor = await holding(HARMLESS);
		const before = await store.rows('keys');
		expect((await stale.finish()).error).toBeUndefined();
		expect(await store.rows('keys')).toEqual(before);
		await successor.finish();
		expect(await states()).toEqual(['confirmed']);
		expect(await store.rows('letters')).toEqual([]);
	});

	test("is not taken over once the destination's memory has run out", async () => {
		const first = await holding(HARMLESS);
		await store.advance(25 * 3600);
		expect(routes(await once([order], HARMLESS))).toEqual([0, 0, 1]);
		await first.finish();
	});

	test('is put off by Extend Lease, and by a Wait node on the canvas', async () => {
		const extend = node('Extend', 'idempotencyKey', {
			operation: 'extendLease',
			leaseSeconds: '7200',
		});
		const parameters = { resume: 'timeInterval', amount: 2, unit: 'hours' };
		const wait = step('Wait', (items) => [items], { parameters, type: 'n8n-nodes-base.wait' });
		for (const [id, longer] of [
			['a', extend],
			['b', wait],
		]) {
			const hold = pause();
			const running = go([claimNode(), longer, hold.node, confirmNode()], [{ id }]);
			await hold.reached;
			await store.advance(7000);
			expect(routes(await once([{ id }]))).toEqual([0, 1, 0]);
			hold.open();
			expect((await running).json('Confirm')[0].idempotency.state).toBe('confirmed');
		}
	});
});

describe('Confirm', () => {
	test('a batch that two connections share is confirmed whole, and keeps its order', async () => {
		const input = orders(2500);
		const result = await go([claimNode(), confirmNode()], input);
		expect(result.json('Confirm').map(({ id, idempotency }) => [id, idempotency.state])).toEqual(
			input.map(({ id }) => [id, 'confirmed']),
		);
		expect(await states()).toEqual(input.map(() => 'confirmed'));
	});

	test('under plain Continue confirms the successes and refuses the failure', async () => {
		const charge = vendor({ 'ord-0': [422] }, { onError: 'continueRegularOutput' });
		const { error } = await go([claimNode(), charge.node, confirmNode()], orders(3));
		expect(error.message).toMatch(/failed call.*\[item 0\]/);
		expect((await states()).sort()).toEqual(['confirmed', 'confirmed', 'released']);
		expect(await store.rows('letters')).toMatchObject([
			{ business_id: 'ord-0', class: 'permanent' },
		]);
	});

	test('refuses the untouched input that a throwing node passes on', async () => {
		const broken = step('Broken', () => Promise.reject(new Error('no')), {
			onError: 'continueErrorOutput',
		});
		const { error } = await go([claimNode(), broken, confirmNode()], [order]);
		expect(error.message).toContain('failed call');
		expect(await states()).toEqual(['uncertain']);
	});

	test('does not take the empty item of Always Output Data for a success', async () => {
		await go(
			[claimNode(), vendor({ 'ord-1': [503] }, { alwaysOutputData: true }).node, confirmNode()],
			[order],
		);
		expect(await states()).toEqual(['released']);
		expect(await store.rows('letters')).toMatchObject([{ class: 'transient', status_code: 503 }]);
	});

	test('accepts an order with its own error fields', async () => {
		const own = {
			...order,
			error: { name: 'CardError' },
			details: 'x',
			statusCode: 500,
			failure: 'none',
		};
		const echo = step('Echo', (items) => [structuredClone(items)]);
		expect((await go([claimNode(), echo, confirmNode()], [own])).error).toBeUndefined();
		expect(await states()).toEqual(['confirmed']);
	});

	test('says so where an item may stand for only some claims, and works by key instead', async () => {
		const lossy = step('Lossy', () => [[{ json: { ref: 'ord-1' } }]]);
		const confirmAfter = (scope, parameters) =>
			go([claimNode({ scope }), lossy, confirmNode(parameters)], orders(2));
		expect((await confirmAfter('a')).error.description).toContain("'Key Fields'");
		expect(await states()).not.toContain('confirmed');
		await confirmAfter('b', { scope: 'b', keyFields: 'ref' });
		expect(await confirmedIds('b')).toEqual(['ord-1']);
	});

	test('follows lineage before named fields, unless told not to', async () => {
		const relabel = step('Relabel', () => [[{ json: { id: 'ord-1' }, pairedItem: { item: 0 } }]], {
			type: 'n8n-nodes-base.set',
		});
		for (const [scope, options] of Object.entries({ a: {}, b: { alwaysByKey: true } }))
			await go(
				[claimNode({ scope }), relabel, confirmNode({ scope, keyFields: 'id', options })],
				orders(2),
			);
		expect([await confirmedIds('a'), await confirmedIds('b')]).toEqual([['ord-0'], ['ord-1']]);
	});

	test('hints in the editor at plain Continue', async () => {
		const charge = vendor({}, { onError: 'continueRegularOutput' });
		const result = await go([claimNode(), charge.node, confirmNode()], [order], { mode: 'manual' });
		expect(result.hints('Confirm')[0]).toContain("'Charge' sends its failed calls here");
	});

	test('settles nested claims from the inside out', async () => {
		const nodes = [
			claimNode(),
			claimNode({ scope: 'inner' }, {}, 'Inner'),
			vendor().node,
			confirmNode(),
			confirmNode({}, {}, 'Outer'),
		];
		await go(nodes, [order]);
		expect(await states()).toEqual(['confirmed', 'confirmed']);
	});

	test('works in another workflow, with no letter in between', async () => {
		const first = await go([claimNode({ options: { confirmElsewhere: true } })], [order]);
		expect(await states()).toEqual(['pending']);
		await go([confirmNode()], first.json('Claim'), { workflowId: 'callback' });
		expect(await states()).toEqual(['confirmed']);
		expect(await store.rows('letters')).toEqual([]);
	});
});

describe('the other operations', () => {
	test('Release frees the key of a known failure, and keeps both kinds as letters', async () => {
		const nodes = [
			claimNode(),
			vendor({ 'ord-0': [503], 'ord-1': [TIMEOUT] }).node,
			node('Release', 'idempotencyKey', { operation: 'release' }),
		];
		await go(nodes, orders(2), {
			wires: ['Start > Claim', 'Claim > Charge', 'Charge:1 > Release'],
		});
		expect(await store.rows('letters')).toMatchObject([
			{ business_id: 'ord-0', class: 'transient' },
			{ business_id: 'ord-1', class: 'unknown' },
		]);
		expect(routes(await once(orders(2)))).toEqual([1, 0, 1]);
	});

	test("Derive Key gives Claim's key with no credential", async () => {
		const derived = await run({
			nodes: [claimNode({ operation: 'deriveKey' }, { credentials: {} })],
			input: [order],
		});
		const claimed = await once([order]);
		expect(derived.json('Claim')[0].idempotency.key).toBe(claimed.json('Claim')[0].idempotency.key);
	});

	test('Get, Get Many and Delete', async () => {
		await once(orders(2));
		const got = await go([keyNode('get')], orders(3));
		expect(
			got.json('Key').map(({ idempotency }) => idempotency.destinationId ?? idempotency.found),
		).toEqual(['ch_ord-0', 'ch_ord-1', false]);
		expect(
			(await go([keyNode('getAll', { returnAll: true })], orders(3))).json('Key'),
		).toHaveLength(2);
		expect((await go([keyNode('delete')], [order])).json('Key')).toMatchObject([{ deleted: true }]);
		expect(routes(await once(orders(2)))).toEqual([1, 1, 0]);
	});

	test('Delete keeps a key that holds the only copy of an item', async () => {
		const first = await holding();
		expect((await go([keyNode('delete')], [order])).error.message).toContain('under way');
		await first.finish();
	});
});
