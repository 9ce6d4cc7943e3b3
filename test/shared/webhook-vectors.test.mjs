import { readFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { deliver } from '../support/webhook.mjs';

const vectors = JSON.parse(
	readFileSync(new URL('../../../shared/data/webhook-vectors.json', import.meta.url)),
);

afterEach(() => vi.useRealTimers());

function deliverVector(vector, options) {
	vi.useFakeTimers({ toFake: ['Date'], now: vector.now * 1000 });
	const request = { ...vector, body: Buffer.from(vector.bodyBase64, 'base64') };
	const secret = vector.secret ?? vector.publicKey;
	return deliver(request, { provider: vector.provider, options }, { secret });
}

function expectVerdict(vector, { valid, invalid, responses, error }) {
	expect(error).toBeUndefined();
	expect(JSON.stringify([valid, invalid])).not.toContain(
		// Twilio's published example has the key 12345, which is also part of its call ID.
		vector.secret === '12345' ? '"12345"' : (vector.secret ?? vector.publicKey),
	);
	const { status = vector.valid ? undefined : 401, json, text } = vector.response ?? {};
	expect(responses.map(({ statusCode, body }) => [statusCode, body])).toEqual(
		status ? [[status, json ?? text]] : [],
	);
	expect(valid).toHaveLength(status ? 0 : 1);
	expect(invalid).toHaveLength(status === 401 ? 1 : 0);
	if (status !== 401) return;
	// A damaged signature may fairly be called either.
	const damaged = ['malformed_signature', 'signature_mismatch'];
	expect(damaged.includes(vector.reason) ? damaged : [vector.reason]).toContain(
		invalid[0].webhook.reason,
	);
}

test('all 449 vectors are here', () => expect(vectors).toHaveLength(449));

test.each(vectors)('$provider: $name', async (vector) => {
	expectVerdict(vector, await deliverVector(vector, {}));
	const { toleranceSeconds } = vector;
	if (toleranceSeconds) expectVerdict(vector, await deliverVector(vector, { toleranceSeconds }));
});
