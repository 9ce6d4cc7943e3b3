import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { delayMs, planBatch, planRetry } from '../../lib/policy/backoff.ts';
import { afterAttempt } from '../../lib/policy/failure.ts';

const SEEDED = { seed: 2027, numRuns: 1000 };
const NOW = Date.UTC(2027, 0, 5);
const DEFAULTS = {
	maxRetries: 4,
	growth: 'exponential',
	jitter: 'proportional',
	firstDelayMs: 1000,
	maxDelayMs: 30_000,
};
const delays = (policy, random) =>
	[0, 1, 2, 5, 3000].map((retries) =>
		Math.round(delayMs({ ...DEFAULTS, ...policy }, { retries }, () => random)),
	);

function plan(waitSeconds, situation, policy, random = 0.5) {
	const retryAt = new Date(NOW + waitSeconds * 1000).toISOString();
	const failure = afterAttempt([], {
		class: 'transient',
		reason: 'rate_limited',
		message: '',
		retryAt,
	});
	return planRetry(
		{ failure, progress: { retries: 0, startedAt: NOW }, repeats: false, ...situation },
		{ ...DEFAULTS, ...policy },
		NOW,
		() => random,
	);
}

test('delays grow to their cap, with each kind of jitter', () => {
	expect(delays({}, 0.5)).toEqual([1000, 2000, 4000, 30_000, 30_000]);
	expect(delays({}, 0)).toEqual([800, 1600, 3200, 24_000, 24_000]);
	expect(delays({}, 1)).toEqual([1200, 2400, 4800, 36_000, 36_000]);
	expect(delays({ growth: 'linear', jitter: 'none' }, 0)).toEqual([1000, 2000, 3000, 6000, 30_000]);
	expect(delays({ growth: 'fixed', jitter: 'full' }, 0.25)).toEqual([250, 250, 250, 250, 250]);
	expect(
		delayMs({ ...DEFAULTS, jitter: 'decorrelated' }, { retries: 1, lastDelayMs: 3000 }, () => 0.5),
	).toBe(5000);
});

test('64 seconds wait in memory and 66 are stored', () => {
	expect([64, 66].map((seconds) => planBatch([plan(seconds)], true, NOW).stored)).toEqual([
		false,
		true,
	]);
});

test('no retry falls after the deadline, the lease or the safe window', () => {
	expect(plan(20, {}, { deadlineMs: 10_000 }).giveUp).toBe('deadline');
	expect(plan(20, { leaseUntil: NOW + 10_000 }).giveUp).toBe('lease_too_short');
	expect(plan(20, { repeats: true, safeUntil: NOW + 10_000 }).giveUp).toBe('not_safe_to_repeat');
	expect(plan(3600, {}, { deadlineMs: 7_200_000 }).giveUp).toBeUndefined();
});

test('in any batch nobody is early or past its lease, and only a whole batch is stored', () => {
	const item = fc.record({
		wait: fc.integer({ min: 0, max: 200 }),
		lease: fc.integer({ min: 0, max: 900 }),
		random: fc.double({ min: 0, max: 1, noNaN: true }),
	});
	const property = fc.property(fc.array(item, { minLength: 1, maxLength: 5 }), (items) => {
		const planned = items.map(({ wait, lease, random }) =>
			plan(wait, { leaseUntil: NOW + lease * 1000 }, {}, random),
		);
		const { plans, wake, stored } = planBatch(planned, true, NOW);
		expect(stored).toBe(wake - NOW >= 65_000);
		for (const [at, { wait, lease }] of items.entries()) {
			if (plans[at].giveUp) expect(stored).toBe(false);
			else expect(wake >= NOW + wait * 1000 && wake <= NOW + lease * 1000).toBe(true);
		}
	});
	return fc.assert(property, SEEDED);
});
