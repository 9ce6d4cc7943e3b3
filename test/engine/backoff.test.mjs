import { expect, test } from 'vitest';
import {
	TIMEOUT,
	TOKEN,
	claimNode,
	file,
	httpError,
	orders,
	quickBackoff,
	vendor,
} from '../support/canvas.mjs';
import { run, stockStep } from '../support/engine.mjs';

const LOOP = ['Start > Charge', 'Charge:1 > Backoff', 'Backoff > Charge'];
const HARMLESS = { safeToRepeat: true, safeBecause: 'harmless' };
const loop = (charge, input, parameters, options) =>
	run({ nodes: [charge.node, quickBackoff(parameters)], wires: LOOP, input, ...options });
const failures = (result) => result.json('Backoff', 1).map(({ failure }) => failure);
const retryAfter = (value, status = 429) => ({ status, headers: { 'retry-after': String(value) } });

test('only the failed items go again, each with its own count, files and pairing', async () => {
	const charge = vendor({ 'ord-3': [503], 'ord-40': [503, 429], 'ord-99': Array(5).fill(503) });
	const items = orders(100).map((json) => ({ json, binary: file(json.id) }));
	const result = await loop(charge, undefined, {}, { items });
	expect(charge.ids().slice(100)).toEqual([
		'ord-3',
		'ord-40',
		'ord-99',
		'ord-40',
		'ord-99',
		'ord-99',
		'ord-99',
	]);
	for (const { json, binary } of charge.calls)
		expect({ json, binary }).toEqual(items[json.id.slice(4)]);
	const failure = { class: 'transient', status: 503, attempts: 5, gaveUp: 'retries_used_up' };
	expect(result.items('Backoff', 1)).toMatchObject([
		{ json: { id: 'ord-99', failure }, binary: file('ord-99') },
	]);
	expect(failures(result)[0].history).toHaveLength(5);
	expect(JSON.stringify(result.runData.Backoff)).not.toContain(TOKEN);
});

test('Retry gives back the item as it entered the loop, with its own error fields', async () => {
	const order = { id: 'a', error: 'mine', details: { gift: true }, statusCode: 7 };
	const prepare = stockStep('Prepare', 'set', (items) => [
		items.map(({ json }) => ({ json: { ...json, id: `${json.id}!` } })),
	]);
	const charge = vendor({ 'a!': [503, 503] });
	const wires = ['Start > Prepare', 'Prepare > Charge', 'Charge:1 > Backoff', 'Backoff > Prepare'];
	const result = await run({
		nodes: [prepare, charge.node, quickBackoff()],
		wires,
		input: [order],
	});
	expect(result.json('Backoff')).toEqual([order, order]);
	expect(charge.ids()).toEqual(['a!', 'a!', 'a!']);
});

test('an unknown outcome is retried only when that is safe, and stays unknown', async () => {
	const script = { 'ord-0': [TIMEOUT, 422] };
	expect(failures(await loop(vendor(script), orders(1)))).toMatchObject([
		{ class: 'unknown', attempts: 1, gaveUp: 'not_safe_to_repeat' },
	]);
	const retried = [{ class: 'unknown', status: 422, attempts: 2, gaveUp: 'permanent' }];
	expect(failures(await loop(vendor(script, { method: 'PUT' }), orders(1)))).toMatchObject(retried);
	expect(failures(await loop(vendor(script), orders(1), { options: HARMLESS }))).toMatchObject(
		retried,
	);
	const byKey = { options: { safeToRepeat: true } };
	const nodes = [
		claimNode({ operation: 'deriveKey' }),
		vendor(script, { sendsKey: true }).node,
		quickBackoff(byKey),
	];
	const wires = ['Start > Claim', 'Claim > Charge', ...LOOP.slice(1)];
	expect(failures(await run({ nodes, wires, input: orders(1) }))).toMatchObject(retried);
	const withoutKey = await loop(vendor(script), orders(1), byKey);
	expect(failures(withoutKey)).toMatchObject([{ attempts: 1, gaveUp: 'not_safe_to_repeat' }]);
	expect(withoutKey.hints('Backoff')[0]).toContain('does not send the key');
});

test('a retry does not repeat an earlier write in the loop', async () => {
	const first = vendor();
	const second = vendor({ 'ch_ord-0': [503] }, { name: 'Invoice' });
	const wires = ['Start > Charge', 'Charge > Invoice', 'Invoice:1 > Backoff', 'Backoff > Charge'];
	const result = await run({
		nodes: [first.node, second.node, quickBackoff()],
		wires,
		input: orders(1),
	});
	expect(first.calls).toHaveLength(1);
	expect(failures(result)).toMatchObject([{ gaveUp: 'not_safe_to_repeat' }]);
});

test('the user moves codes and texts between classes', async () => {
	const charge = vendor({
		'ord-0': [409],
		'ord-1': [{ status: 503, message: 'Account Closed' }],
		'ord-2': [404],
	});
	const options = { transientMatches: ' 408 - 410; 425', permanentMatches: 'account closed' };
	const result = await loop(charge, orders(3), { options });
	expect(result.json('Backoff', 1).map(({ id }) => id)).toEqual(['ord-1', 'ord-2']);
	expect(charge.ids().slice(3)).toEqual(['ord-0']);
});

test.each([
	['seconds', () => '1', 1000],
	['a date', () => new Date(Date.now() + 2000).toUTCString(), 1000],
])('no retry comes before a Retry-After in %s', async (_, value, least) => {
	const charge = vendor({ 'ord-0': [retryAfter(value())] });
	await loop(charge, orders(1));
	expect(charge.calls[1].at - charge.calls[0].at).toBeGreaterThanOrEqual(least);
});

test('junk in Retry-After means ordinary backoff, and a time past the deadline means Give Up', async () => {
	const charge = vendor({ 'ord-0': [retryAfter('soon')], 'ord-1': [retryAfter(3600, 403)] });
	const [failure, ...others] = failures(await loop(charge, orders(2)));
	expect(others).toEqual([]);
	expect(failure).toMatchObject({ class: 'transient', gaveUp: 'deadline' });
	expect(Date.parse(failure.retryAt)).toBeGreaterThanOrEqual(charge.calls[1].at + 3_600_000);
});

test('a wait of 66 seconds is stored, and keeps each count and pairing', async () => {
	const charge = vendor({ 'ord-1': [retryAfter(66), 503, 422], 'ord-2': [503] });
	const waiting = await loop(charge, orders(3));
	expect(waiting.result.waitTill.getTime()).toBeGreaterThanOrEqual(charge.calls[0].at + 66_000);
	expect(charge.calls).toHaveLength(3);
	const result = await waiting.resume();
	expect(charge.calls.slice(3).map(({ json }) => json)).toEqual(
		[1, 2, 1].map((at) => orders(3)[at]),
	);
	expect(result.json('Backoff', 1)).toMatchObject([{ id: 'ord-1', failure: { attempts: 3 } }]);
});

test('a long wait in a mixed batch gives up with the time rather than pair wrongly', async () => {
	const charge = vendor({ 'ord-0': [422], 'ord-1': [retryAfter(120)], 'ord-2': [503] });
	const result = await loop(charge, orders(3));
	expect(result.result.waitTill).toBeUndefined();
	expect(failures(result).map(({ gaveUp }) => gaveUp)).toEqual([
		'permanent',
		'long_wait_in_mixed_batch',
	]);
	expect(Date.parse(failures(result)[1].retryAt)).toBeGreaterThanOrEqual(
		charge.calls[0].at + 120_000,
	);
	expect(charge.ids().slice(3)).toEqual(['ord-2']);
});

test('stopping the execution ends the wait with no retry', async () => {
	const charge = vendor({ 'ord-0': [retryAfter(64)] });
	const onStart = (running) => setTimeout(() => running.cancel(), 100);
	const result = await loop(charge, orders(1), {}, { onStart });
	expect(result.result.status).toBe('canceled');
	expect(charge.calls).toHaveLength(1);
});

test('a Full Response item is retried as its request, without its cookies', async () => {
	const headers = { 'set-cookie': ['sid=FAKE-cookie'] };
	const json = { body: {}, headers, statusCode: 503, statusMessage: 'Service Unavailable' };
	const charge = stockStep('Charge', 'httpRequest', () => [[{ json }]]);
	const wires = ['Start > Charge', 'Charge > If', 'If > Backoff', 'Backoff > Charge'];
	const result = await run({
		nodes: [charge, stockStep('If', 'if'), quickBackoff({ maxRetries: '1' })],
		wires,
		input: orders(1),
	});
	expect(result.json('Backoff')).toEqual(orders(1));
	expect(result.json('Backoff', 1)).toMatchObject([{ id: 'ord-0', failure: { attempts: 2 } }]);
	expect(JSON.stringify(result.runData.Backoff)).not.toContain('FAKE-cookie');
});

test('one error for a whole batch is not retried as its first item', async () => {
	const charge = {
		node: stockStep('Charge', 'postgres', () => [[{ json: httpError(429) }]], {
			onError: 'continueErrorOutput',
		}),
	};
	const result = await loop(charge, orders(3), { options: HARMLESS });
	expect(result.json('Backoff')).toEqual([]);
	expect(failures(result)).toMatchObject([{ gaveUp: 'item_not_traceable' }]);
});

test('a second step starts its own count', async () => {
	const first = vendor({ 'ord-0': [503, 503] });
	const second = vendor({ 'ch_ord-0': Array(9).fill(503) }, { name: 'Invoice' });
	const nodes = [first.node, quickBackoff(), second.node, { ...quickBackoff(), name: 'Again' }];
	const wires = [...LOOP, 'Charge > Invoice', 'Invoice:1 > Again', 'Again > Invoice'];
	const result = await run({ nodes, wires, input: orders(1) });
	expect(second.calls).toHaveLength(5);
	expect(result.json('Again', 1)).toMatchObject([{ failure: { attempts: 5 } }]);
});

test('Always Output Data on the failing node does not keep an item from its retry', async () => {
	const charge = vendor({ 'ord-0': [503] }, { alwaysOutputData: true });
	const result = await loop(charge, orders(1), {}, { mode: 'manual' });
	expect(charge.calls).toHaveLength(2);
	expect(result.hints('Backoff')[0]).toContain('Give Up is not wired');
});
