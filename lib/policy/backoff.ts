import { latestClass, type Failure } from './failure.ts';

export interface BackoffPolicy {
	maxRetries: number;
	growth: 'exponential' | 'linear' | 'fixed';
	jitter: 'proportional' | 'full' | 'decorrelated' | 'none';
	firstDelayMs: number;
	maxDelayMs: number;
	/** From the first failure. */
	deadlineMs?: number;
}

/** One item's progress through one Backoff Wait. */
interface Progress {
	retries: number;
	startedAt: number;
	lastDelayMs?: number;
}

export type GiveUpCause =
	| 'permanent'
	| 'credentials'
	| 'invalid_wiring'
	| 'not_safe_to_repeat'
	| 'retries_used_up'
	| 'deadline'
	| 'lease_too_short'
	| 'long_wait_in_mixed_batch'
	| 'item_not_traceable';

export type Plan =
	| { due: number; delayMs: number; limits: Array<[number, GiveUpCause]> }
	| { giveUp: GiveUpCause; due?: number };

/** Without a deadline, this bounds the waits that a service or a gate asks for. */
const NAMED_WAIT_LIMIT_MS = 10 * 60_000;

/** n8n finds stored waits with a 60-second poll, so only longer ones wake on time. */
const STORED_WAIT_MS = 65_000;

/** The delay before retry number `retries + 1`. */
export function delayMs(policy: BackoffPolicy, progress: Progress, random: () => number): number {
	const { firstDelayMs: first, growth, jitter } = policy;
	const cap = Math.max(policy.maxDelayMs, first);
	if (jitter === 'decorrelated') {
		const ceiling = Math.max(first, (progress.lastDelayMs ?? first) * 3);
		return Math.min(cap, first + random() * (ceiling - first));
	}
	const factor = {
		exponential: 2 ** Math.min(progress.retries, 64),
		linear: progress.retries + 1,
		fixed: 1,
	};
	const delay = Math.min(cap, first * factor[growth]);
	return delay * { proportional: 0.8 + 0.4 * random(), full: random(), none: 1 }[jitter];
}

interface Situation {
	failure: Failure;
	progress: Progress;
	/** Whether a retry would repeat work that happened or may have happened. */
	repeats: boolean;
	safeUntil?: number;
	leaseUntil?: number;
	/** Whether a 'Treat as' rule matches the failure, as in a loop that fetches a new token. */
	matchesRule?: boolean;
}

export function planRetry(
	situation: Situation,
	policy: BackoffPolicy,
	now: number,
	random: () => number,
): Plan {
	const { failure, progress, repeats, safeUntil = 0, leaseUntil = Infinity } = situation;
	if (latestClass(failure) === 'permanent') return { giveUp: 'permanent' };
	if (failure.reason === 'credentials' && !situation.matchesRule) return { giveUp: 'credentials' };
	if (repeats && safeUntil <= now) return { giveUp: 'not_safe_to_repeat' };

	const delay = delayMs(policy, progress, random);
	const named = Date.parse(failure.retryAt ?? '') || 0;
	// A little spread keeps everyone who was given the same time from arriving together.
	const due = Math.ceil(Math.max(now + delay, named && named + random() * 250));
	if (!failure.blocked && progress.retries >= policy.maxRetries)
		return { giveUp: 'retries_used_up', due };

	const imposed = failure.blocked || named > now + delay;
	const namedLimit = (failure.blocked ? progress.startedAt : now) + NAMED_WAIT_LIMIT_MS;
	const deadline = policy.deadlineMs
		? progress.startedAt + policy.deadlineMs
		: imposed
			? namedLimit
			: Infinity;
	const limits: Array<[number, GiveUpCause]> = [
		[deadline, 'deadline'],
		[leaseUntil, 'lease_too_short'],
		[repeats ? safeUntil : Infinity, 'not_safe_to_repeat'],
	];
	return within({ due, delayMs: delay, limits }, due);
}

function within(plan: Plan, wake: number): Plan {
	const passed = 'limits' in plan && plan.limits.find(([limit]) => wake > limit);
	return passed ? { giveUp: passed[1], due: plan.due } : plan;
}

/**
 * A node lets all its items go at once, so the batch waits for the latest. n8n pairs items by position
 * after a stored wait, so only a batch that is retried whole (`whole` and no Give Up) can take one.
 */
export function planBatch(plans: Plan[], whole: boolean, now: number) {
	const settle = (candidates: Plan[]) => {
		const wake = candidates.reduce(
			(latest, p) => ('giveUp' in p ? latest : Math.max(latest, p.due)),
			now,
		);
		return { plans: candidates.map((plan) => within(plan, wake)), wake };
	};
	const together = settle(plans);
	if (together.wake - now < STORED_WAIT_MS) return { ...together, stored: false };
	if (whole && together.plans.every((plan) => !('giveUp' in plan)))
		return { ...together, stored: true };
	const short = plans.map((plan): Plan => {
		const long = !('giveUp' in plan) && plan.due - now >= STORED_WAIT_MS;
		return long ? { giveUp: 'long_wait_in_mixed_batch', due: plan.due } : plan;
	});
	return { ...settle(short), stored: false };
}
