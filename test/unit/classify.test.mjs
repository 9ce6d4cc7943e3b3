import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyRules, readMatchers } from '../../lib/policy/class-rules.ts';
import { classify } from '../../lib/policy/classify.ts';
import { evidenceOf } from '../../lib/policy/evidence.ts';

const NOW = Date.UTC(2027, 0, 5);
const diagnose = (json) => classify(evidenceOf(json), NOW);
const http = (status, body = '', headers = {}) => ({
	error: {
		name: 'AxiosError',
		status,
		message: `${status} - ${JSON.stringify(JSON.stringify(body))}`,
		response: { headers },
	},
});

test.each([
	...[408, 425, 429, 503].map((status) => ['transient', http(status)]),
	...[500, 502, 504, 520].map((status) => ['unknown', http(status)]),
	...[400, 404, 409, 422].map((status) => ['permanent', http(status, 'timeout must be a number')]),
	['transient', http(401, 'Token expired')],
	['transient', http(403, '', { 'Retry-After': '5' })],
	[
		'unknown',
		http(
			503,
			'upstream connect error or disconnect/reset before headers. reset reason: connection termination',
		),
	],
	[
		'transient',
		http(
			503,
			'upstream connect error or disconnect/reset before headers. reset reason: connection failure',
		),
	],
	['transient', { error: { code: 'ENOTFOUND' } }],
	['transient', { error: { message: 'connect ETIMEDOUT 192.0.2.1:443', code: 'ETIMEDOUT' } }],
	[
		'unknown',
		{ error: { message: 'read ETIMEDOUT', failure: { cause: 'temporarily-unavailable' } } },
	],
	['transient', { error: { message: 'Slow', failure: { cause: 'quota-exhausted' } } }],
	['transient', { message: 'deadlock detected', error: { name: 'NodeOperationError' } }],
	['unknown', { error: 'The service was not able to process your request' }],
	['unknown', { error: 'something new' }],
	['unknown', {}],
])('%s: %j', (kind, json) => expect(diagnose(json).class).toBe(kind));

test("a Retry-After date is early by neither our clock nor the server's", () => {
	const at = (seconds) => new Date(NOW + seconds * 1000);
	const waited = (skew) =>
		diagnose(
			http(429, '', { 'retry-after': at(skew + 30).toUTCString(), date: at(skew).toUTCString() }),
		).retryAt;
	expect([-100, 0, 100].map(waited)).toEqual(
		[30, 30, 130].map((seconds) => at(seconds).toISOString()),
	);
});

test("only the message and code of a response are kept, without the request's secrets", () => {
	const json = http(401, {
		error: { code: 'bad_key', message: 'No such key: hunter2hunter2' },
		received: { name: 'Customer' },
	});
	json.error.config = { headers: { 'X-Api-Key': 'hunter2hunter2' } };
	expect(diagnose(json).message).toBe('No such key: [redacted] (bad_key)');
});

test('a secret is not left in part where a long response is cut', () => {
	for (let length = 270; length < 300; length++) {
		const json = http(401, `${'é'.repeat(length)} hunter2hunter2 is no key`);
		json.error.config = { headers: { 'X-Api-Key': 'hunter2hunter2' } };
		expect(diagnose(json).message).not.toContain('hu');
	}
});

test('a message that starts with a tag is kept, and one that is JSON is not', () => {
	const message = '[redis] connect ECONNREFUSED';
	expect(diagnose({ error: message })).toMatchObject({ class: 'transient', message });
	expect(diagnose(http(422, '[E12] Out of stock')).message).toBe('[E12] Out of stock');
	expect(diagnose({ error: '[{"name":"Custo' }).message).toBe('No message was given');
});

test('any value gets a bounded diagnosis', () => {
	const names = fc.constantFrom(
		'error',
		'details',
		'message',
		'cause',
		'response',
		'headers',
		'status',
		'httpCode',
		'body',
		'execution',
		'failure',
		'retryAfterMs',
	);
	const property = fc.property(fc.object({ key: names, maxDepth: 4 }), (json) => {
		const { class: kind, message } = diagnose(json);
		expect(['transient', 'unknown', 'permanent']).toContain(kind);
		expect(message.length).toBeLessThan(600);
	});
	return fc.assert(property, { seed: 2027, numRuns: 1000 });
});

test('the most specific rule wins, and a bad range names its field', () => {
	const rule = (text, kind) =>
		readMatchers(text, 'Treat as Transient').map((matcher) => ({ ...matcher, class: kind }));
	const rules = [...rule('5XX 409', 'transient'), ...rule('501', 'permanent')];
	expect(
		[500, 501, 409, 404].map((status) => applyRules(diagnose(http(status)), rules).class),
	).toEqual(['transient', 'permanent', 'transient', 'permanent']);
	expect(() => rule('599-500')).toThrow(`'Treat as Transient' has "599-500"`);
});
