import { stableId } from './identifier.ts';

export type LimiterKind = 'rate' | 'concurrency';

/** One limiter's state for one key. Only a hash of the key is kept, as it may be an API token. */
export interface Limiter {
	id: string;
	name: string;
}

export function limiterOf(kind: LimiterKind, name: string, keyId?: string): Limiter {
	return { id: stableId('limiter', kind, name, keyId), name };
}

export interface Rate {
	calls: number;
	periodSeconds: number;
	burst: number;
}

/**
 * Calls take unequal times to reach the service, which would see too many in some periods if they
 * left exactly on the limit. Each period is stretched by this much.
 */
function marginMs({ periodSeconds }: Rate): number {
	return Math.min(periodSeconds * 40, 1000);
}

export function intervalMs(rate: Rate): number {
	return (rate.periodSeconds * 1000 + marginMs(rate)) / rate.calls;
}

/** How long after its turn a call may leave without harm. An idle n8n needs up to 30 ms. */
export function toleranceMs(rate: Rate): number {
	return Math.max(marginMs(rate), 30);
}

/** Whether a call this late would crowd the one whose turn is next. */
export function missedTurn(rate: Rate, lateMs: number): boolean {
	return lateMs > Math.max(intervalMs(rate) / 2, toleranceMs(rate));
}

/** Until when an item may wait and still have some of its claim's lease left for the work. */
export function lastStart(leaseUntil: number, now: number): number {
	return leaseUntil - Math.min(Math.max(leaseUntil - now, 0) / 2, 60_000);
}

/** How long a waiter sleeps before it asks again, when `ahead` others wait in front of it. */
export function pollMs(ahead: number, waitedMs: number): number {
	return Math.min(40 * (ahead + 1) + waitedMs / 100, 1000);
}
