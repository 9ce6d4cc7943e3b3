import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { readEditedPayload } from '../../lib/policy/edited-payload.ts';
import { Guesses } from '../../lib/policy/guesses.ts';
import { isValidPass, issuePass } from '../../lib/policy/pass.ts';

test('a pass holds for a day, for one secret and one purpose', () => {
	const pass = issuePass('secret', 'form', 0);
	expect(isValidPass('secret', 'form', pass, 86_399_000)).toBe(true);
	expect(isValidPass('secret', 'form', pass, 86_400_000)).toBe(false);
	expect(isValidPass('other', 'form', pass, 0)).toBe(false);
	expect(isValidPass('secret', 'browser', pass, 0)).toBe(false);
});

test('a pass that is changed anywhere is void', async () => {
	const pass = issuePass('secret', 'form', 0);
	const change = fc.property(fc.nat(pass.length), fc.nat(3), fc.string(), (at, cut, text) => {
		const changed = pass.slice(0, at) + text + pass.slice(at + cut);
		expect(isValidPass('secret', 'form', changed, 0)).toBe(changed === pass);
	});
	await fc.assert(change, { seed: 7 });
});

test('a sender gets about one guess a minute, and others are not held up', () => {
	const guesses = new Guesses();
	let made = 0;
	for (let now = 0; now < 3_600_000; now += guesses.waitMs('a', now)) {
		guesses.miss('a', `guess ${made++}`, now);
	}
	expect(made).toBe(69);
	expect(guesses.waitMs('b', 3_600_000)).toBe(0);
	guesses.miss('a', 'much later', 7_200_000);
	expect(guesses.waitMs('a', 7_200_000)).toBe(0);
});

test('repeating one wrong password causes no pause', () => {
	const guesses = new Guesses();
	for (let now = 0; now < 100; now++) guesses.miss('a', 'old', now);
	expect(guesses.waitMs('a', 100)).toBe(0);
});

test('past 10,000 senders, the new ones share a pause', () => {
	const guesses = new Guesses();
	for (let sender = 0; sender < 10_005; sender++) guesses.miss(`s${sender}`, `g${sender}`, 0);
	expect(guesses.waitMs('new', 0)).toBe(1000);
	expect(guesses.waitMs('s1', 0)).toBe(0);
});

test('a payload that is saved as it was shown does not change', async () => {
	const same = fc.property(fc.jsonValue(), (value) => {
		const shown = JSON.stringify({ value }, null, 2).replaceAll('\n', '\r\n');
		expect(readEditedPayload(shown)).toBe(JSON.stringify({ value }));
	});
	await fc.assert(same, { seed: 7, examples: [['\0\ud800'], [1e21], [2 ** 53]] });
});

test.each([
	['{"id": 12345678901234567891}', 'too large to be kept exactly'],
	['{"id": 1e999}', 'too large to be kept exactly'],
	['{\n"card": "4242",\n}', 'not valid JSON at line 3, column 1'],
	['[1]', 'not a JSON object'],
	['', 'not valid JSON'],
])('the edit %j is refused', (text, message) => {
	expect(() => readEditedPayload(text)).toThrow(message);
});
