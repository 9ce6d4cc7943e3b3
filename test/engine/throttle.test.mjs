import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { heldBy } from '../../lib/n8n/agenda.ts';
import { listLimiters, pruneLimiters } from '../../lib/store/limiters.ts';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { everySetting, node, run, step, stockStep } from '../support/engine.mjs';
import { busiest, mostAtOnce } from '../support/pace.mjs';
import { until } from '../support/servers.mjs';

const store = useDatabase();
const go = (options) => run({ credentials: store.credentials, ...options });
const orders = (length, rest) => Array.from({ length }, (_, id) => ({ id, ...rest }));
const ids = (list) => list.map(({ id }) => id);
const throttle = (name, parameters, settings) => node(name, 'throttle', parameters, settings);
const rate = (parameters, settings) =>
	throttle('Gate', { limiter: 'api', calls: 100, ...parameters }, settings);
const acquire = (parameters, settings) =>
	throttle('Gate', { operation: 'acquire', limiter: 'lock', ...parameters }, settings);
const release = (name = 'Release', parameters) =>
	throttle(name, { operation: 'release', ...parameters });
const pass = (name, settings) => step(name, (items) => [items], settings);
const stock = (type, settings) => pass(type, { type: `n8n-nodes-base.${type}`, ...settings });
const inUse = async () => (await listLimiters(store.db, 10)).map(({ slotsInUse }) => slotsInUse);
const sink = pass('Sink');
const WIRES = ['Start > Gate', 'Gate > Call', 'Gate:1 > Sink'];

/** A stand-in for HTTP Request: it sends a whole batch at once and replaces each item's JSON. */
function service(answer = () => {}) {
	const calls = [];
	const send = async ({ json }, item) => {
		const call = { ...json, at: Date.now() };
		calls.push(call);
		const reply = (await answer(call)) ?? { done: json.id };
		call.answeredAt = Date.now();
		return { json: reply, pairedItem: { item } };
	};
	const call = (settings) =>
		step('Call', async (items) => [await Promise.all(items.map(send))], {
			type: 'n8n-nodes-base.httpRequest',
			parameters: { method: 'POST' },
			...settings,
		});
	return { calls, call, times: () => calls.map(({ at }) => at) };
}

const refusal = (status, headers) => ({
	error: { message: 'Refused', status, response: { status, headers } },
});

describe('Limit Rate', () => {
	test('with only a name, sends items on one by one, with their JSON, files and pairing', async () => {
		const binary = { data: { data: 'aGk=', mimeType: 'text/plain' } };
		const items = orders(7).map((json) => ({ json, binary }));
		const { call, times } = service();
		const result = await go({ items, nodes: [throttle('Gate', { limiter: 'api' }), call()] });
		expect(result.items('Gate')).toEqual(
			items.map((each, item) => ({ ...each, pairedItem: { item } })),
		);
		expect(result.runData.Call).toHaveLength(7);
		expect(busiest(times())).toBeLessThanOrEqual(5);
	});

	test.each(['v1', 'v0'])(
		'executions share the limit, in order, under %s',
		async (executionOrder) => {
			const { call, calls, times } = service();
			const nodes = [rate({ calls: 10, periodSeconds: 0.5 }), pass('A'), pass('B'), call()];
			const settings = { executionOrder };
			await Promise.all(
				[13, 4, 1].map((size) => go({ input: orders(size, { size }), nodes, settings })),
			);
			expect(ids(calls.filter(({ size }) => size === 13))).toEqual(ids(orders(13)));
			expect(calls).toHaveLength(18);
			expect(busiest(times(), 450)).toBeLessThanOrEqual(10);
		},
	);

	test('a burst goes together, and a free permit costs one statement', async () => {
		const nodes = [rate({ calls: 1, periodSeconds: 60, options: { burst: 3, maxWaitSeconds: 0 } })];
		store.db.isDue('limiter pruning', 600);
		const query = vi.spyOn(store.db, 'query');
		await go({ input: orders(2), nodes });
		expect(query).toHaveBeenCalledTimes(1);
		const result = await go({ input: orders(3), nodes });
		expect([ids(result.json('Gate')), ids(result.json('Gate', 1))]).toEqual([[0], [1, 2]]);
	});

	test('of 40 that ask at once, only the burst goes', async () => {
		const nodes = [
			rate({ calls: 1, periodSeconds: 600, options: { burst: 7, maxWaitSeconds: 0 } }),
		];
		const results = await Promise.all(orders(40).map(() => go({ nodes })));
		expect(results.flatMap((result) => result.json('Gate'))).toHaveLength(7);
		expect(results.flatMap((result) => result.json('Gate', 1))).toHaveLength(33);
	});

	test('keys have limits of their own, however they are typed', async () => {
		const gate = rate({ calls: 1, periodSeconds: 3600, key: '={{ $json.shop }}' });
		const input = [42, ' 42 ', 'b', 'b', 'c'].map((shop, id) => ({ id, shop }));
		const result = await go({ input, nodes: [gate] });
		expect(ids(result.json('Gate'))).toEqual([0, 2, 4]);
		expect(ids(result.json('Gate', 1))).toEqual([1, 3]);
	});

	test('blocked items get spaced times, use no turn, and become letters without an attempt', async () => {
		const nodes = [
			rate({ calls: 1, periodSeconds: 3600 }),
			node('Sink', 'deadLetterWrite'),
			pass('Call'),
		];
		const started = Date.now();
		const result = await go({ input: orders(3), nodes, wires: WIRES });
		const hours = ({ failure }) => Math.round((Date.parse(failure.retryAt) - started) / 3_600_000);
		expect(result.json('Gate', 1).map(hours)).toEqual([1, 2]);
		const letters = await store.rows('letters');
		expect(letters).toMatchObject(Array(2).fill({ reason: 'throttled', attempts: 0 }));
		// Conversion to the database's clock can add one round trip.
		const addedMs = letters[1].next_try_at - Date.parse(result.json('Gate', 1)[1].failure.retryAt);
		expect(addedMs).toSatisfy((ms) => ms >= 0 && ms < 1000);
		await store.advance(3602);
		expect((await go({ nodes, wires: WIRES })).json('Gate')).toHaveLength(1);
	});

	test('an unwired Blocked stops the execution, whose failed input is only the items left', async () => {
		const nodes = [rate({ calls: 1, periodSeconds: 3600 }), pass('Call')];
		const { error, result } = await go({ input: orders(3), nodes });
		expect(error.message).toMatch(/Blocked is not wired. Items not sent on: 2/);
		const [failed] = result.data.executionData.nodeExecutionStack;
		expect(failed.data.main[0].map(({ json }) => json.id)).toEqual([1, 2]);
	});

	test('a call that leaves late puts off the turns after it', async () => {
		const stall = step('Stall', (items) => {
			if (items[0].json.id === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
			return [items];
		});
		const { call, times } = service();
		await go({ input: orders(4), nodes: [rate({ calls: 2 }), stall, call()] });
		expect(busiest(times())).toBe(2);
	});

	test('claims are found after a retry loop, and each is confirmed once', async () => {
		const { call, calls } = service(({ id }) =>
			id === 2 && calls.filter((each) => each.id === 2).length < 3 ? refusal(503) : undefined,
		);
		const nodes = [
			node('Claim', 'idempotencyKey', { scope: 'orders', keyFields: 'id' }),
			rate(),
			node('Check', 'circuitBreaker', { circuit: 'api' }),
			call(),
			node('Record', 'circuitBreaker', { operation: 'record' }),
			node('Confirm', 'idempotencyKey', { operation: 'confirm' }),
			throttle('Pause', { operation: 'pause' }),
			node('Wait', 'backoffWait', { firstDelaySeconds: 0.01 }),
		];
		const wires = [
			'Start > Claim',
			'Claim > Gate',
			'Gate > Check',
			'Check > Call',
			'Call > Record',
			'Record > Confirm',
			'Record:1 > Pause',
			'Pause > Wait',
			'Wait > Gate',
		];
		const result = await go({ input: orders(5), nodes, wires });
		expect(result.error).toBeUndefined();
		expect(ids(calls)).toEqual([0, 1, 2, 2, 2, 3, 4]);
		expect(result.json('Confirm').map(({ idempotency }) => idempotency.key)).toEqual(
			result.json('Claim').map(({ idempotency }) => idempotency.key),
		);
	});

	test('an item is blocked rather than wait out a lease that another execution took', async () => {
		const claim = {
			scope: 'orders',
			keyFields: 'id',
			options: { leaseSeconds: 100, confirmElsewhere: true },
		};
		const claimed = await go({ input: orders(2), nodes: [node('Claim', 'idempotencyKey', claim)] });
		const result = await go({
			input: claimed.json('Claim'),
			nodes: [rate({ calls: 1, periodSeconds: 90 })],
		});
		expect(result.json('Gate', 1)).toMatchObject([
			{ id: 1, failure: { message: expect.stringContaining('lease') } },
		]);
	});

	test('the rest of a batch outlasts a stored wait', async () => {
		const wait = step('Wait', async (items, context) => {
			if (items[0].json.id === 1) await context.putExecutionToWait(new Date(Date.now() + 70_000));
			return [items];
		});
		const result = await (await go({ input: orders(4), nodes: [rate(), wait, sink] })).resume();
		expect(result.items('Gate').map(({ pairedItem }) => pairedItem.item)).toEqual([0, 1, 2, 3]);
		expect(ids(result.json('Sink'))).toEqual([0, 1, 2, 3]);
	});

	test('a stopped execution sends nothing more', async () => {
		let running;
		const { call, calls } = service(() => void setTimeout(() => running.cancel(), 50));
		const nodes = [rate({ calls: 1, periodSeconds: 300 }), call()];
		await go({ input: orders(2), nodes, onStart: (each) => (running = each) });
		expect(calls).toHaveLength(1);
	});
});

describe('faults', () => {
	test.each([rate, acquire])('with the database down nothing is allowed (%#)', async (gate) => {
		for (const settings of everySetting) {
			const result = await go({
				input: orders(2),
				nodes: [gate({}, settings)],
				credentials: downCredentials,
			});
			expect(result.items('Gate')).toEqual([]);
			if (settings.onError === 'stopWorkflow') expect(result.error).toBeDefined();
			else expect([1, 2].flatMap((output) => ids(result.json('Gate', output)))).toEqual([0, 1]);
		}
	});

	test('a fault in mid-batch reports only the items that have not gone', async () => {
		const broken = `ALTER TABLE $schema.reliability_limiters ADD CHECK (capacity < 0) NOT VALID`;
		const { call } = service(async ({ id }) => void (id === 1 && (await store.sql(broken))));
		const result = await go({
			input: orders(4),
			nodes: [rate({}, { onError: 'continueErrorOutput' }), call()],
		});
		expect([0, 2].map((output) => ids(result.json('Gate', output)))).toEqual([
			[0, 1],
			[2, 3],
		]);
	});

	test('when the call stops the execution, the items still held can be read from its data', async () => {
		const { call } = service(({ id }) => (id === 1 ? Promise.reject(new Error('No')) : undefined));
		const { result } = await go({ input: orders(4), nodes: [rate(), call()] });
		const stack = JSON.parse(JSON.stringify(result.data.executionData.nodeExecutionStack));
		expect(stack.map((each) => heldBy(each)?.indexes)).toEqual([undefined, [2, 3]]);
	});

	test('an item without its key is reported once, and the others go', async () => {
		const gate = rate(
			{ key: '={{ $json.shop }}' },
			{ onError: 'continueErrorOutput', retryOnFail: true },
		);
		const input = [{ id: 0, shop: 'a', error: 'its own' }, { id: 1 }, { id: 2, shop: 'a' }];
		const result = await go({ input, nodes: [gate] });
		expect(ids(result.json('Gate'))).toEqual([0, 2]);
		expect(result.json('Gate', 2)).toMatchObject([
			{ id: 1, error: expect.stringMatching(/'Key' is missing/) },
		]);
	});

	test.each([
		[rate({ calls: 0 }), /'Calls' must be a whole number from 1/],
		[rate({ periodSeconds: -1 }), /'Period \(Seconds\)' must be a number from 0.001/],
		[rate({ limiter: ' ' }), /'Limiter' is empty/],
		[acquire({ slots: 0 }), /'Slots' must be a whole number from 1/],
	])('a bad setting is named (%#)', async (gate, message) => {
		expect((await go({ nodes: [gate] })).error.message).toMatch(message);
		expect(await store.rows('limiters')).toEqual([]);
	});
});

describe('wiring', () => {
	const { call, calls } = service();

	test.each([
		[[rate(), stock('splitOut'), call()], undefined, /"splitOut" makes several calls/],
		[
			[rate(), call(), sink],
			['Start > Gate', 'Gate > Call', 'Call:1 > Sink', 'Sink > Call'],
			/"Sink" reach "Call" without a turn/,
		],
		[
			[rate(), call()],
			['Start > Gate', 'Gate > Call', 'Gate:1 > Call'],
			/"Gate" reach "Call" without a turn/,
		],
		[
			[stock('splitInBatches'), rate(), call()],
			['Start > splitInBatches', 'splitInBatches > Gate', 'Gate > Call', 'Call > splitInBatches'],
			/"splitInBatches" needs the whole batch/,
		],
		[
			[rate(), throttle('Collect', { operation: 'collect' }), call()],
			undefined,
			/"Collect" gathers items/,
		],
		[[acquire(), call(), stock('aggregate')], undefined, /"aggregate" needs the whole batch/],
		[
			[acquire(), call(), throttle('Collect', { operation: 'collect' })],
			undefined,
			/still hold slots/,
		],
	])('is refused before any call (%#)', async (nodes, wires, message) => {
		expect((await go({ input: orders(2), nodes, wires })).error.message).toMatch(message);
		expect(calls).toEqual([]);
	});

	test.each([
		['executeWorkflowTrigger', {}],
		['webhook', { responseMode: 'lastNode', responseData: 'allEntries' }],
	])('a %s that returns the last run needs Collect', async (type, parameters) => {
		const nodes = [stock(type, { parameters }), rate(), service().call()];
		const options = { input: orders(3), mode: 'integrated' };
		expect((await go({ ...options, nodes })).error.message).toMatch(/only the last part/);
		nodes.push(throttle('Collect', { operation: 'collect' }));
		const { runData, result } = await go({ ...options, nodes });
		const { lastNodeExecuted } = result.data.resultData;
		expect(runData[lastNodeExecuted].at(-1).data.main[0]).toHaveLength(3);
	});

	test('a branch that skips the call and joins later is accepted', async () => {
		const alert = pass('Alert', { credentials: { slackApi: { id: '1', name: 'Slack' } } });
		const nodes = [rate(), pass('If'), service().call(), sink, alert];
		const wires = [
			'Start > Gate',
			'Gate > If',
			'If > Call',
			'If:1 > Sink',
			'Call > Sink',
			'Gate:1 > Sink',
			'Sink > Alert',
		];
		expect((await go({ input: orders(2), nodes, wires })).json('Alert')).toHaveLength(2);
	});

	test('uncounted retries get a warning', async () => {
		const result = await go({
			input: orders(2),
			nodes: [rate(), service().call({ retryOnFail: true })],
		});
		expect(result.hints('Gate')).toEqual([expect.stringContaining('"Call" has Retry On Fail')]);
	});

	test('code that multiplies items stops the batch at the first part', async () => {
		const { call, calls } = service();
		const code = step('Code', ([item]) => [[item, item, item]]);
		const { error } = await go({ input: orders(4), nodes: [rate(), code, call()] });
		expect(error.message).toMatch(/"Call" got 3 items for 1 allowed/);
		expect(calls).toHaveLength(3);
	});

	test.each(['v1', 'v0'])(
		'Collect joins the parts with their lineage, under %s',
		async (executionOrder) => {
			const filter = step('Filter', (items) => [items.filter(({ json }) => json.done !== 3)]);
			const nodes = [
				node('Claim', 'idempotencyKey', { scope: 'orders', keyFields: 'id' }),
				rate(),
				service().call(),
				filter,
				throttle('Collect', { operation: 'collect' }),
				stock('sort'),
				node('Confirm', 'idempotencyKey', { operation: 'confirm' }),
			];
			const result = await go({ input: orders(4), nodes, settings: { executionOrder } });
			expect(result.runData.sort).toHaveLength(1);
			expect(result.json('Confirm')).toMatchObject(
				result
					.json('Claim')
					.slice(0, 3)
					.map(({ id, idempotency: { key } }) => ({ done: id, idempotency: { key } })),
			);
		},
	);
});

test('with Collect before Backoff Wait, retries come after the rest of the batch', async () => {
	const { call, calls } = service(({ id }) => (calls.length <= 2 ? refusal(503) : { done: id }));
	const nodes = [
		rate(),
		call(),
		stockStep('If', 'if', (items) => [items.filter(({ json }) => json.error)]),
		throttle('Collect', { operation: 'collect' }),
		node('Wait', 'backoffWait', { firstDelaySeconds: 0.01 }),
	];
	const wires = [
		'Start > Gate',
		'Gate > Call',
		'Call > If',
		'If > Collect',
		'Collect > Wait',
		'Wait > Gate',
	];
	await go({ input: orders(4), nodes, wires });
	expect(ids(calls)).toEqual([0, 1, 2, 3, 0, 1]);
});

describe('Pause', () => {
	const keyed = { key: '={{ $json.shop }}', options: { maxWaitSeconds: 5 } };
	const refused = (reply, parameters, shop = 'a') => {
		const pause = throttle('Pause', { operation: 'pause', ...parameters });
		return go({ input: [{ shop }], nodes: [rate(keyed), service(() => reply).call(), pause] });
	};
	const allowed = async () => {
		const input = ['a', 'b', crypto.randomUUID()].map((shop, id) => ({ shop, id }));
		return ids((await go({ input, nodes: [rate(keyed)] })).json('Gate')).toSorted();
	};
	const minute = refusal(429, { 'retry-after': '60' });

	test("holds the item's key, or every key if the limiter is named, until Reset", async () => {
		expect((await refused(minute)).json('Pause')).toEqual([minute]);
		expect(await allowed()).toEqual([1, 2]);
		await refused(minute, { limiter: ' API ' }, 'c');
		expect(await allowed()).toEqual([]);
		const [listed] = await listLimiters(store.db, 10);
		expect(listed).toMatchObject({
			name: 'api',
			kind: 'rate',
			limit: 100,
			periodSeconds: 1,
			slotsInUse: 0,
		});
		expect(listed.pausedUntil - Date.now()).toBeGreaterThan(50_000);
		await go({ nodes: [throttle('Reset', { operation: 'reset', limiter: 'api' })] });
		expect(await allowed()).toEqual([0, 1, 2]);
	});

	test('only a refusal that asks for time pauses', async () => {
		for (const reply of [{ ok: true }, refusal(422), refusal(503)]) await refused(reply);
		expect(await allowed()).toEqual([0, 1, 2]);
		await refused(refusal(429), { options: { fallbackSeconds: 60 } });
		expect(await allowed()).toEqual([1, 2]);
	});

	test('those who already wait are put off too, and keep their order', async () => {
		const { call, calls } = service(async ({ id }) =>
			id === 0 ? await sleep(300, refusal(429, { 'retry-after': '1' })) : undefined,
		);
		const nodes = [rate({ calls: 2 }), call(), throttle('Pause', { operation: 'pause' })];
		const runs = [];
		for (const order of orders(4)) {
			const next = async () => +(await store.rows('limiters'))[0]?.next_at || 0;
			const before = await next();
			runs.push(go({ input: [order], nodes }));
			while ((await next()) === before);
		}
		await Promise.all(runs);
		expect(ids(calls)).toEqual([0, 1, 2, 3]);
		expect(calls[1].at).toBeGreaterThanOrEqual(calls[0].answeredAt + 1000);
	});
});

describe('Acquire and Release', () => {
	/** Starts an execution that holds the lock until `end()`. */
	async function holder(parameters, after = []) {
		const [entered, done] = [Promise.withResolvers(), Promise.withResolvers()];
		const { call } = service(() => (entered.resolve(), done.promise));
		let running;
		const ended = go({
			nodes: [acquire(parameters), call(), ...after],
			onStart: (each) => (running = each),
		});
		await entered.promise;
		return { end: () => (done.resolve(), ended), cancel: () => running.cancel() };
	}
	const isFree = async () =>
		(await go({ nodes: [acquire({ options: { maxWaitSeconds: 0 } })] })).json('Gate').length === 1;

	test.each([1, 3])('no more than %i work at once, with or without Release', async (slots) => {
		const { call, calls } = service(() => sleep(15));
		const runs = [7, 1, 4, 1, 2, 5].map((size, at) =>
			go({
				input: orders(size),
				nodes: [acquire({ slots }), call(), ...(at % 2 ? [release()] : [])],
			}),
		);
		await Promise.all(runs);
		expect(calls).toHaveLength(20);
		expect(mostAtOnce(calls)).toBe(slots);
		expect(await inUse()).toEqual([0]);
	});

	test('batches that want the same keys in opposite order do not deadlock', async () => {
		const { call, calls } = service(() => sleep(10));
		const nodes = [acquire({ key: '={{ $json.key }}' }), call()];
		await Promise.all(
			['abab', 'baab', 'bba'].map((keys) =>
				go({ input: [...keys].map((key) => ({ key })), nodes }),
			),
		);
		expect(calls).toHaveLength(11);
		expect(Object.values(Object.groupBy(calls, ({ key }) => key)).map(mostAtOnce)).toEqual([1, 1]);
	});

	test('waiters go in order of arrival, and hold no connection', async () => {
		const held = await holder();
		const { call, calls } = service();
		const runs = [];
		for (const order of orders(12)) {
			runs.push(go({ input: [order], nodes: [acquire(), call()] }));
			while ((await listLimiters(store.db, 1))[0].slotsAwaited <= order.id);
		}
		// There are more waiters than the pool has connections, and the list above came through it.
		expect(await listLimiters(store.db, 1)).toMatchObject([
			{ kind: 'concurrency', limit: 1, slotsInUse: 1 },
		]);
		await held.end();
		await Promise.all(runs);
		expect(ids(calls)).toEqual(ids(orders(12)));
	});

	test('a slot is freed when its execution fails or is stopped', async () => {
		const fail = step('Fail', () => Promise.reject(new Error('No')));
		await go({ nodes: [acquire(), fail] });
		expect(await isFree()).toBe(true);
		const held = await holder();
		expect(await isFree()).toBe(false);
		held.cancel();
		await until('the lock', isFree);
		await held.end();
	});

	test("a holder whose lease ran out is told, and cannot free its successor's slot", async () => {
		const stale = await holder({}, [release()]);
		await store.sql(`UPDATE $schema.reliability_limiters SET leases = ARRAY[now()]`);
		const successor = await holder();
		expect((await stale.end()).hints('Release')).toEqual([expect.stringContaining('was lost')]);
		expect(await isFree()).toBe(false);
		await successor.end();
	});

	test('Release frees the latest slot, also behind a node that joins items', async () => {
		const seen = [];
		const look = (name) => step(name, async (items) => (seen.push(await inUse()), [items]));
		const join = step('Join', (items) => [
			[{ json: {}, pairedItem: items.map((_, item) => ({ item })) }],
		]);
		const inner = throttle('Inner', { operation: 'acquire', limiter: 'many', slots: 3 });
		const outer = acquire({ options: { slotFor: 'batch' } });
		const nodes = [
			outer,
			inner,
			look('A'),
			join,
			release('One'),
			look('B'),
			release('Two'),
			look('C'),
		];
		await go({ input: orders(3), nodes });
		expect(seen).toEqual([
			[1, 3],
			[1, 0],
			[0, 0],
		]);
	});

	test("a batch's slot is kept until its last part is done", async () => {
		const held = [];
		const { call } = service(async () => void held.push(await isFree()));
		const pace = throttle('Pace', { limiter: 'api', calls: 100 });
		const look = step('Look', async (items) => [
			[{ json: { free: await isFree() }, pairedItem: items[0].pairedItem }],
		]);
		const nodes = [acquire({ options: { slotFor: 'batch' } }), pace, call(), release(), look];
		const result = await go({ input: orders(3), nodes });
		expect(held).toEqual([false, false, false]);
		expect(result.json('Look').at(-1)).toEqual({ free: true });
	});

	test('a retry that comes back without Release does not wait for itself', async () => {
		const { call, calls } = service(() => (calls.length === 1 ? refusal(503) : undefined));
		const nodes = [
			acquire(),
			call(),
			stockStep('If', 'if', (items) => [items.filter(({ json }) => json.error)]),
			node('Wait', 'backoffWait', { firstDelaySeconds: 0.01 }),
		];
		await go({
			input: orders(2),
			nodes,
			wires: ['Start > Gate', 'Gate > Call', 'Call > If', 'If > Wait', 'Wait > Gate'],
		});
		expect(ids(calls)).toEqual([0, 0, 1]);
	});

	test('taking a lock twice in a row is an error, not a long wait', async () => {
		const again = throttle('Again', { operation: 'acquire', limiter: 'lock' });
		expect((await go({ nodes: [acquire(), again] })).error.message).toMatch(/wait for itself/);
	});

	test('a slot is leased past a stored wait, and Release frees it afterwards', async () => {
		const wait = step('Wait', async (items, context) => {
			await context.putExecutionToWait(new Date(Date.now() + 3_600_000));
			return [items];
		});
		const waiting = await go({
			nodes: [acquire({ options: { leaseSeconds: 3 } }), wait, release()],
		});
		await until(
			'a long lease',
			async () => (await store.rows('limiters'))[0].leases[0] > Date.now() + 3_600_000,
		);
		await waiting.resume();
		expect(await isFree()).toBe(true);
	});

	test('only idle limiters are pruned', async () => {
		const held = await holder();
		await go({ nodes: [rate()] });
		await go({ nodes: [rate({ limiter: 'monthly', calls: 1, periodSeconds: 2_000_000 })] });
		await store.advance(2 * 86_400);
		await pruneLimiters(store.db, 10);
		expect((await listLimiters(store.db, 10)).map(({ name }) => name)).toEqual(['lock', 'monthly']);
		await held.end();
	});
});
