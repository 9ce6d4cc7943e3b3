import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decideClaim } from '../../lib/policy/claim.ts';

const destinations = fc.subarray(['live', 'sandbox', '?']);
const flags = (...names) => Object.fromEntries(names.map((name) => [name, fc.boolean()]));

const keys = fc
	.record({
		state: fc.constantFrom('pending', 'confirmed', 'released', 'uncertain'),
		...flags('leaseOver', 'safe', 'inDoubt', 'discarded', 'manual', 'hasLetter'),
		destinations: fc.option(destinations),
	})
	.map(({ hasLetter, ...key }) => ({
		...key,
		fingerprint: null,
		pastRetention: false,
		letterId: hasLetter ? 1 : null,
		letterIsManual: hasLetter ? key.manual : null,
	}));

const deliveries = fc.record(
	{
		manual: fc.boolean(),
		destinations,
		letterId: fc.constant(1),
		content: fc.record(flags('matchesLetter', 'isOutdated', 'letterIsEdited')),
	},
	{ requiredKeys: ['manual', 'destinations'] },
);

/** Checks the verdict for each pair of a stored key and a delivery that `applies` accepts. */
async function checkVerdicts(applies, check) {
	const pairs = await fc.sample(fc.tuple(keys, deliveries), { seed: 2027, numRuns: 5000 });
	const selected = pairs.filter((pair) => applies(...pair));
	expect(selected.length).toBeGreaterThan(10);
	for (const pair of selected) check(decideClaim(...pair), JSON.stringify(pair));
}

test('production work that happened, or may have happened and is unsafe, never starts again', () => {
	return checkVerdicts(
		({ manual, state, safe }) =>
			!manual && (state === 'confirmed' || (state !== 'released' && !safe)),
		({ kind }, pair) => expect(kind, pair).not.toBe('new'),
	);
});

test('a discarded production key stays a duplicate', () => {
	return checkVerdicts(
		({ manual, state, discarded, letterId }) =>
			!manual && discarded && state === 'released' && !letterId,
		({ kind }, pair) => expect(kind, pair).not.toBe('new'),
	);
});

test('a key from the editor makes a production delivery a duplicate only at the same destination', () => {
	return checkVerdicts(
		(key, item) =>
			key.manual &&
			!item.manual &&
			!item.letterId &&
			item.destinations.includes('live') &&
			(key.destinations?.includes('?') || !key.destinations?.includes('live')) &&
			!key.destinations?.includes('sandbox'),
		({ kind }, pair) => expect(kind, pair).not.toBe('duplicate'),
	);
});
