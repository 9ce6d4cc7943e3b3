import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { getContentDigest } from '../../lib/core/dead-letter/content-digest.ts';
import { redactHeaders } from '../../lib/core/dead-letter/headers.ts';
import { encodeContext, restoreContext } from '../../lib/core/dead-letter/replay-context.ts';

const SEEDED = { seed: 2027, numRuns: 300 };
const createRequest = (body, headers) => ({ headers: { host: 'n8n.example', ...headers }, body });

test('credential headers are redacted at any depth, and nothing else changes', async () => {
	const kept = { 'stripe-signature': 'a', 'idempotency-key': 'b', 'x-event-key': 'c' };
	const secretNames = [
		'authorization',
		'cookie',
		'x-api-key',
		'x-gitlab-token',
		'cf-access-jwt-assertion',
	];
	const createItem = (body, secret) => ({
		list: [
			createRequest(body, {
				...kept,
				...Object.fromEntries(secretNames.map((name) => [name, secret])),
			}),
		],
		table: { headers: { token: 'a column' } },
	});
	await fc.assert(
		fc.property(fc.jsonValue(), (body) => {
			expect(redactHeaders(createItem(body, 'FAKE'))).toEqual(createItem(body, '[redacted]'));
		}),
		SEEDED,
	);
});

test("a redelivery has its first delivery's digest, unless its body or event differs", () => {
	const digests = [
		createRequest({ id: 1, amount: 2 }, { 'x-request-id': 'a' }),
		createRequest({ amount: 2, id: 1 }, { 'x-request-id': 'b' }),
		createRequest({ id: 1, amount: 3 }),
		createRequest({ id: 1, amount: 2 }, { 'x-github-event': 'push' }),
	].map((request) => getContentDigest(JSON.stringify(request)));
	expect(digests.map((digest) => digests.indexOf(digest))).toEqual([0, 0, 2, 3]);
});

const restoreItem = (json, letter) => {
	const context = JSON.parse(encodeContext([{ node: 'Webhook', output: 0, json, shared: [] }]));
	return restoreContext(context, letter, new Map())[0].items[0].json;
};

test("an earlier node's item comes back unchanged", async () => {
	await fc.assert(
		fc.property(fc.json({ stringUnit: 'binary' }), (text) => {
			const json = { body: JSON.parse(text), 'na\0me': '\ud800' };
			expect(JSON.stringify(restoreItem(json, { payload: {}, originalPayload: null }))).toBe(
				JSON.stringify(json),
			);
		}),
		SEEDED,
	);
});

test('an edit of the payload reaches the same field of an earlier item, and no other', () => {
	const letter = { originalPayload: { amount: 5 }, payload: { amount: 7 } };
	expect(restoreItem({ body: { amount: 5, quantity: 5, fee: { amount: 1 } } }, letter)).toEqual({
		body: { amount: 7, quantity: 5, fee: { amount: 1 } },
	});
});
