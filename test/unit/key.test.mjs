import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
	fingerprintOf,
	fingerprintsConflict,
	keyFromFields,
	keyFromItem,
	keyFromValue,
} from '../../lib/policy/key.ts';
import { encodeJson } from '../../lib/policy/payload.ts';

const SEEDED = { seed: 2027, numRuns: 500 };
const keyOf = (id) => keyFromFields('charge', { id }, ['id']).id;
const anyText = fc
	.array(fc.integer({ min: 0, max: 0xffff }))
	.map((units) => String.fromCharCode(...units));

test.each([
	undefined,
	null,
	'',
	' \n',
	'undefined',
	'null',
	'x-[object Object]',
	'm\uFFFDller',
	{ a: null, b: { c: '' } },
	[],
	NaN,
])('%j is no key', (id) => expect(() => keyOf(id)).toThrow("'id'"));

test('a number that n8n has rounded is refused, also inside a value or a whole item', () => {
	for (const make of [keyOf, (n) => keyOf({ n }), (n) => keyFromItem('charge', { n }, [])]) {
		expect(() => make(2 ** 53 + 2)).toThrow('too large');
	}
});

test('values that mean the same share a key, and others do not', () => {
	expect(keyOf(0)).toBe(keyOf('0'));
	expect(keyOf(42)).toBe(keyOf(' 42\r\n'));
	expect(keyOf('Zoe\u0308')).toBe(keyOf('Zoë'));
	expect(keyOf({ a: 1, b: 2 })).toBe(keyOf({ b: '2', a: 1 }));
	expect(keyOf('Ab')).not.toBe(keyOf('ab'));
	expect(keyOf('\ud800')).not.toBe(keyOf('\ud801'));
	expect(keyFromValue('s', ['a:b', 'c']).id).not.toBe(keyFromValue('s', ['a', 'b:c']).id);
	expect(keyFromValue('refund', 42).id).not.toBe(keyOf(42));
});

test('keys are UUIDs, equal exactly when their parts are', () => {
	const parts = fc.array(fc.stringMatching(/^[ab:",]{1,3}$/), { minLength: 1, maxLength: 2 });
	const property = fc.property(parts, parts, (a, b) => {
		expect(keyFromValue('s', a).id).toMatch(
			/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/,
		);
		expect(keyFromValue('s', a).id === keyFromValue('s', b).id).toBe(
			JSON.stringify(a) === JSON.stringify(b),
		);
	});
	return fc.assert(property, SEEDED);
});

test('editing the list of compared fields causes no conflict', () => {
	const order = { amount: 1, currency: 'EUR' };
	const stored = fingerprintOf(order, ['amount', 'currency']);
	expect(fingerprintsConflict(stored, fingerprintOf(order, ['currency', 'amount']))).toBe(false);
	expect(fingerprintsConflict(stored, fingerprintOf(order, ['amount']))).toBe(false);
	expect(
		fingerprintsConflict(stored, fingerprintOf({ ...order, amount: 2 }, ['amount', 'currency'])),
	).toBe(true);
});

test('amounts are compared by value', () => {
	const of = (amount) => fingerprintOf({ amount }, ['amount']);
	expect([of('19.90'), of('100.00'), of('0.0')]).toEqual([of(19.9), of(100), of(0)]);
	expect(of('100')).not.toBe(of('1'));
});

test('any text is encoded so that Postgres can hold it, and comes back unchanged', () => {
	const property = fc.property(anyText, anyText, (name, value) => {
		const text = encodeJson({ [name]: value });
		expect(text.isWellFormed() && !text.includes('\0')).toBe(true);
		expect(JSON.parse(text)).toEqual({ [name]: value });
	});
	return fc.assert(property, SEEDED);
});
