import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CLOSED, admit, opened, shouldOpen } from '../../lib/policy/circuit.ts';

const SETTINGS = {
	failureThreshold: 5,
	failureShare: 0.5,
	openSeconds: 60,
	probes: 1,
	probeLeaseSeconds: 60,
};
const calls = (pattern, at = 0) =>
	[...pattern].map((mark) => ({
		batch: crypto.randomUUID(),
		size: 1,
		retries: 0,
		failed: Number(mark === 'x'),
		at,
	}));

test('it opens at five failures that are half of the recent calls', () => {
	const opens = (pattern) => shouldOpen(calls(pattern), SETTINGS, 0);
	expect(['xxxx', 'xxxxx', '.x.x.x.x.x', '..x.x.x.x.x'].map(opens)).toEqual([
		false,
		true,
		true,
		false,
	]);
	expect([49, 50].map((count) => opens('.'.repeat(100) + 'x'.repeat(count)))).toEqual([
		false,
		true,
	]);
});

test('old successes do not hold it closed, however many they were', () => {
	const old = [{ batch: 'large', size: 5000, retries: 0, failed: 0, at: 0 }];
	expect(shouldOpen([...old, ...calls('xxxxx', 60_000)], SETTINGS, 60_000)).toBe(true);
});

test('whatever the demand, each lease admits at most its probes and none before the cool-down', () => {
	const demand = fc.tuple(fc.integer({ min: 1, max: 100 }), fc.integer({ min: 0, max: 40 }));
	const property = fc.property(
		fc.array(demand),
		fc.integer({ min: 1, max: 5 }),
		(demands, probes) => {
			const settings = { ...SETTINGS, probes };
			let circuit = opened(CLOSED, settings, new Date(0));
			let seconds = 0;
			const admitted = {};
			for (const [wanted, later] of demands) {
				seconds += later;
				const admission = admit(circuit, wanted, settings, new Date(seconds * 1000));
				circuit = admission.circuit;
				admitted[circuit.generation] = (admitted[circuit.generation] ?? 0) + admission.allowed;
				expect(admitted[circuit.generation]).toBeLessThanOrEqual(seconds < 60 ? 0 : probes);
			}
		},
	);
	return fc.assert(property, { seed: 2027, numRuns: 500 });
});
