import { expect, test } from 'vitest';
import { TOKEN, orderCanvas, orders, pause, vendor } from '../support/canvas.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';

const store = useDatabase();
const go = (nodes, input, options) =>
	run({ nodes, input, credentials: store.credentials, ...options });
const breaker = (name, operation, parameters) =>
	node(name, 'circuitBreaker', { operation, circuit: 'payments', ...parameters });
const record = () => node('Record', 'circuitBreaker', { operation: 'record' });
const WIRES = ['Start > Check', 'Check > Charge', 'Charge > Record', 'Charge:1 > Record'];
const state = async () =>
	(await go([breaker('Status', 'getStatus')])).json('Status')[0].circuit.state;

/** One execution, with one call for each of `replies`. A falsy reply is a success. */
function call(replies, check) {
	const script = Object.fromEntries(replies.map((reply, at) => [`ord-${at}`, [reply]]));
	return go(
		[breaker('Check', 'check', check), vendor(script).node, record()],
		orders(replies.length),
		{ wires: WIRES },
	);
}

const trip = () => call(Array(5).fill(503));

/** A call that has passed Check and is made at `finish()`. */
async function inFlight(reply) {
	const hold = pause();
	const nodes = [breaker('Check', 'check'), hold.node, vendor({ 'ord-0': [reply] }).node, record()];
	const running = go(nodes, orders(1), {
		wires: ['Check > Pause', 'Pause > Charge', ...WIRES.toSpliced(1, 1)],
	});
	await hold.reached;
	return { finish: () => (hold.open(), running) };
}

test('one call an hour opens it at the fifth failure, and a probe closes it', async () => {
	for (const reply of [...Array(20).fill(0), 503, 500, 503, 429]) {
		await call([reply]);
		await store.advance(3600);
		await store.sql(
			`UPDATE $schema.reliability_circuits SET recent = ARRAY(SELECT part || '{"at": 0}' FROM unnest(recent) part)`,
		);
	}
	expect(await state()).toBe('closed');
	await call([503]);
	const [blocked] = (await call([0])).json('Check', 1);
	expect(blocked.failure).toMatchObject({ reason: 'circuit_open', attempts: 0 });
	expect(Date.parse(blocked.failure.retryAt)).toBeGreaterThan(Date.now() + 50_000);
	await store.advance(3600);
	expect((await call([0])).json('Record')).toHaveLength(1);
	expect(await state()).toBe('closed');
});

test('permanent failures do not count, and leave by Failed with no credential', async () => {
	const result = await call(Array(20).fill(422));
	expect(result.json('Record', 1)[0]).toMatchObject({
		id: 'ord-0',
		failure: { class: 'permanent' },
	});
	expect(JSON.stringify(result.runData.Record)).not.toContain(TOKEN);
	expect(await state()).toBe('closed');
});

test('5 failures among 500 leave it closed when the error branch runs first', async () => {
	const script = Object.fromEntries(orders(5).map(({ id }) => [id, [503]]));
	await go([breaker('Check', 'check'), vendor(script).node, record()], orders(500), {
		wires: WIRES.toSpliced(2, 1),
	});
	expect(await state()).toBe('closed');
});

test('a batch of 500 with one item that always fails gives 499 confirmed, a letter and a closed circuit', async () => {
	const canvas = orderCanvas(vendor({ 'ord-250': Array(9).fill(503) }));
	await go(canvas.nodes, orders(500), canvas);
	const counts = await store.sql(
		'SELECT state, count(*)::int FROM $schema.reliability_keys GROUP BY 1 ORDER BY 1',
	);
	expect(counts).toEqual([
		{ state: 'confirmed', count: 499 },
		{ state: 'released', count: 1 },
	]);
	expect(await store.rows('letters')).toMatchObject([
		{ business_id: 'ord-250', attempts: 5, class: 'transient', node: 'Charge' },
	]);
	expect(await state()).toBe('closed');
});

test.each([1, 3])(
	'after the cool-down exactly %i of 100 callers or items may probe',
	async (probes) => {
		const check = [breaker('Check', 'check', { options: { probes } })];
		await trip();
		await store.advance(61);
		const results = await Promise.all(orders(100).map((order) => go(check, [order])));
		expect(results.flatMap((result) => result.items('Check'))).toHaveLength(probes);
		// Those probes never report, so others may go when their lease ends.
		expect((await go(check, orders(100))).items('Check')).toHaveLength(0);
		await store.advance(61);
		expect((await go(check, orders(100))).items('Check')).toHaveLength(probes);
	},
);

test('a failed probe opens it again', async () => {
	await trip();
	await store.advance(61);
	await call([503]);
	expect(await state()).toBe('open');
	expect((await call([0])).items('Check')).toEqual([]);
});

test.each([0, 503])(
	'a result (%i) from before the last transition changes nothing',
	async (reply) => {
		const old = await inFlight(reply);
		await trip();
		await store.advance(61);
		const probe = await inFlight(0);
		const before = await store.rows('circuits');
		await old.finish();
		expect(await store.rows('circuits')).toEqual(before);
		await probe.finish();
		expect(await state()).toBe('closed');
	},
);

test('each tenant has its own state', async () => {
	await go([breaker('Open', 'forceOpen', { circuit: 'Tenant-A ' })]);
	const result = await go(
		[
			breaker('Check', 'check', {
				circuit: { __rl: true, mode: 'name', value: '=tenant-{{ $json.id }}' },
			}),
		],
		[{ id: 'a' }, { id: 'b' }],
	);
	expect([result.json('Check'), result.json('Check', 1)]).toMatchObject([
		[{ id: 'b' }],
		[{ id: 'a' }],
	]);
});

test('Force Open holds until Reset', async () => {
	await go([breaker('Open', 'forceOpen')]);
	await store.advance(86_400);
	expect((await call([0])).items('Check')).toEqual([]);
	await go([breaker('Reset', 'reset')]);
	expect((await call([0])).items('Check')).toHaveLength(1);
});

test('Record works by name alone', async () => {
	const script = Object.fromEntries(orders(5).map(({ id }) => [id, [503]]));
	await go([vendor(script).node, breaker('Record', 'record')], orders(5), {
		wires: ['Start > Charge', 'Charge:1 > Record'],
	});
	expect(await state()).toBe('open');
	expect((await go([record()])).error.message).toContain('No Check was found');
});

test('with the database down Check blocks unless told otherwise, and Record still routes', async () => {
	const down = (options) =>
		go([breaker('Check', 'check', { options }), record()], orders(1), {
			credentials: downCredentials,
		});
	expect((await down({})).json('Check', 1)).toMatchObject([
		{ failure: { class: 'transient', reason: 'circuit_unknown' } },
	]);
	const allowed = await down({ whenDatabaseDown: 'allow' });
	expect(allowed.json('Record')).toEqual(orders(1));
	expect(allowed.hints('Record')[0]).toContain('not counted');
});

test('an item blocked after a time-out keeps its unknown outcome', async () => {
	const canvas = orderCanvas(vendor({ 'ord-0': [504] }, { sendsKey: true }), {
		claim: { safeToRepeat: true },
		check: { options: { failureThreshold: 1 } },
	});
	await go(canvas.nodes, orders(1), canvas);
	expect(await store.rows('letters')).toMatchObject([
		{ class: 'unknown', reason: 'circuit_open', attempts: 1, tries: 0 },
	]);
});
