import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { intervalMs, lastStart, limiterOf } from '../../lib/policy/limiter.ts';

const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 8 });

test('any rate stays under its limit and above 95% of it', () => {
	const periods = fc.double({ min: 0.001, max: 2_678_400, noNaN: true });
	return holds(fc.integer({ min: 1, max: 1e9 }), periods, (calls, periodSeconds) => {
		const share = (periodSeconds * 1000) / (intervalMs({ calls, periodSeconds }) * calls);
		expect(share).toBeLessThan(1);
		expect(share).toBeGreaterThan(0.95);
	});
});

test('a claimed item may start now, and never once its lease has ended', () => {
	return holds(fc.nat(), fc.integer(), (now, left) => {
		const latest = lastStart(now + left, now);
		if (left > 0) expect(latest).toBeGreaterThan(now);
		expect(latest).toBeLessThanOrEqual(now + left - Math.min(Math.max(left, 0) / 2, 60_000));
	});
});

test('a rate and a lock of one name are apart, and so are their keys', () => {
	const limiters = ['rate', 'concurrency'].flatMap((kind) =>
		[undefined, 'a', 'b'].map((key) => limiterOf(kind, 'api', key).id),
	);
	expect(new Set(limiters).size).toBe(6);
});
