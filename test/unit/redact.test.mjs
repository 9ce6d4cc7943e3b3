import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { redact, redactValue } from '../../lib/policy/redact.ts';

test.each([
	['Authorization: Bearer FAKEtoken123', 'FAKEtoken123'],
	['sent bearer FAKEtoken123', 'FAKEtoken123'],
	['Cookie: a=1; sid=FAKEsid', 'FAKEsid'],
	['{"client_secret":"FAKE secret"}', 'FAKE'],
	['{\\"access_token\\":\\"FAKEtoken\\"}', 'FAKEtoken'],
	['Invalid token FAKE9token', 'FAKE9token'],
	["the password is 'hunter22'", 'hunter22'],
	['postgres://app:FAKEpass@db/shop', 'FAKEpass'],
	['GET /v1/pay?key=FAKEkey failed', 'FAKEkey'],
	['https://hooks.example.com/services/T0/B0/FAKEfakeFAKEfakeFAKE1234', 'FAKEfake'],
	['used sk_live_FAKEFAKE1234', 'FAKEFAKE'],
	['used SG.FAKEfakeFAKEfake.FAKEfake', 'FAKEfake'],
	['eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.FAKE', 'eyJ'],
	['-----BEGIN PRIVATE KEY-----\nFAKEkey', 'FAKEkey'],
	['card 4242 4242 4242 4242 12/29', '4242'],
	['card 4242\u00a04242\u00a04242\u00a04242', '4242'],
	['card-5555555555554444', '5555'],
	['pan_4242424242424242x', '4242'],
	['4242.4242.4242.4242', '4242'],
	['amex 3782-822463-10005', '822463'],
	['to DE89 3704 0044 0532 0130 00 failed', '3704'],
	['account number: 12345678', '12345678'],
	['routing_number=021000021', '021000021'],
])('%j loses its secret', (text, secret) => {
	expect(redact(text)).not.toContain(secret);
});

test.each([
	'Order 4471 was declined at 2027-01-05 19:34:37',
	'Shop order 5000000000005 not found',
	'Event 1799122434107 took 0.4242424242424242 s',
	'Key 1234567a-1234-4242-4242-424242424242 is taken',
	'The token expired, and the signature is missing',
	'Basic plan required',
	'Account not found',
])('%j is left as it is', (text) => {
	expect(redact(text)).toBe(text);
});

test('a card number is found wherever the limit cuts the text', () => {
	for (let at = 70; at < 110; at++)
		expect(redact(`${'x'.repeat(at)} 4242424242424242 end`, 100)).not.toContain('42');
});

test('a card number is not left in part where a long text is cut and then shrinks', () => {
	for (let length = 540; length < 590; length++) {
		const text = `https://example.com/?${'x'.repeat(length)} 4242 4242 4242 4242 end`;
		expect(redact(text, 100)).not.toContain('42');
	}
});

test('any text comes out bounded and storable', () => {
	const storable = (text) => text.length <= 50 && text.isWellFormed() && !text.includes('\0');
	const texts = fc.string({ unit: fc.nat(0xffff).map(String.fromCharCode), maxLength: 200 });
	return fc.assert(
		fc.property(texts, (text) => storable(redact(text, 50))),
		{ seed: 1 },
	);
});

test('fields are hidden by their name, their path or their value', () => {
	const value = {
		accessToken: 'a',
		userPin: 1234,
		card: { number: 4242424242424242, brand: 'visa' },
		headers: [
			{ name: 'X-Api-Key', value: 'b' },
			{ name: 'Accept', value: 'c' },
		],
		customers: [{ Email: 'd', address: { city: 'e' }, shipping: 'f' }],
		address: 'g',
	};
	expect(redactValue(value, ['email', 'customers[0].address'])).toEqual({
		accessToken: '[redacted]',
		userPin: '[redacted]',
		card: { number: '[redacted]', brand: 'visa' },
		headers: [
			{ name: 'X-Api-Key', value: '[redacted]' },
			{ name: 'Accept', value: 'c' },
		],
		customers: [{ Email: '[redacted]', address: '[redacted]', shipping: 'f' }],
		address: 'g',
	});
});

test('a circular or huge value comes out bounded', () => {
	const value = { rows: Array(100_000).fill('x'.repeat(5000)) };
	const loop = { bytes: Buffer.alloc(1000) };
	Object.assign(loop, { a: loop, b: loop, c: loop });
	for (const each of [value, loop])
		expect(JSON.stringify(redactValue(each)).length).toBeLessThan(20_000);
});
