import { expect, test } from 'vitest';
import { startVendor } from '../support/servers.mjs';

/** The status, or 'broken' if no whole answer came. */
async function charge(vendor, id, signal) {
	try {
		const response = await fetch(`${vendor.url}/charges`, {
			method: 'POST',
			headers: { 'idempotency-key': `key-${id}` },
			body: JSON.stringify({ id }),
			signal,
		});
		await response.json();
		return response.status;
	} catch {
		return 'broken';
	}
}

test.for([
	['ok', 200, 1],
	[429, 429, 0],
	[503, 503, 0],
	[422, 422, 0],
	[500, 500, 0],
	['500-after-write', 500, 1],
	['reset-before-write', 'broken', 0],
	['reset-after-write', 'broken', 1],
	['timeout-after-write', 'broken', 1],
	['cut-off-body', 'broken', 1],
])('the reply %s looks like %s and has %i effects', async ([step, seen, effects]) => {
	const vendor = await startVendor();
	vendor.script('a', step);
	const signal = step === 'timeout-after-write' ? AbortSignal.timeout(1500) : undefined;
	expect(await charge(vendor, 'a', signal)).toBe(seen);
	expect(vendor.effects).toHaveLength(effects);
	expect(await charge(vendor, 'a')).toBe(200);
	expect(vendor.effects).toHaveLength(1);
});

test('a vendor that ignores keys charges every request', async () => {
	const vendor = await startVendor({ honoursKeys: false });
	await charge(vendor, 'a');
	await charge(vendor, 'a');
	expect(vendor.effectsFor('a').map((effect) => effect.attempt)).toEqual([1, 2]);
});

test('an outage refuses everything until it ends', async () => {
	const vendor = await startVendor();
	const end = vendor.outage();
	expect(await charge(vendor, 'a')).toBe(503);
	end();
	expect(await charge(vendor, 'a')).toBe(200);
});

test('the ledger shows a retry that came before its Retry-After', async () => {
	const vendor = await startVendor();
	vendor.script('early', { status: 429, retryAfterSeconds: 600 });
	vendor.script('patient', { status: 429, retryAfterSeconds: 0 });
	for (const id of ['early', 'patient', 'early', 'patient']) await charge(vendor, id);
	expect(vendor.earlyRetries()).toMatchObject([{ order: 'early', attempt: 2 }]);
});
