import { applyRules, type ClassRules } from './class-rules.ts';
import type { Diagnosis } from './classify.ts';
import { isObject } from './json.ts';
import type { FailureClass } from './known-messages.ts';
import { redact } from './redact.ts';

export const FAILURE_CLASSES: readonly FailureClass[] = ['transient', 'unknown', 'permanent'];

export const RETRY_WARNING =
	"Do not use n8n's Retry on this execution, because it can repeat work that was done or that a dead letter will replay.";

export interface Attempt extends Diagnosis {
	at: string;
	node?: string;
}

/** The `failure` field of an item: where it stands after all its attempts so far. */
export interface Failure extends Diagnosis {
	node?: string;
	attempts: number;
	history: Attempt[];
	/** A gate held the item back, so this pass made no attempt. */
	blocked?: true;
	/** Until when the work may be repeated although it may have happened. */
	safeUntil?: string;
	/** Why Backoff Wait stopped. */
	gaveUp?: string;
}

/** Once an attempt was unknown, the outcome stays unknown until the item succeeds. */
function overallClass(latest: FailureClass, history: Attempt[]): FailureClass {
	return history.some((attempt) => attempt.class === 'unknown') ? 'unknown' : latest;
}

export function afterAttempt(earlier: Attempt[], attempt: Attempt): Failure {
	const { at, ...latest } = attempt;
	const history = [...earlier, attempt];
	return {
		...latest,
		class: overallClass(latest.class, earlier),
		attempts: history.length,
		history,
	};
}

export function afterBlock(
	earlier: Attempt[],
	block: Omit<Diagnosis, 'class'> & { node: string },
): Failure {
	const kind = overallClass('transient', earlier);
	return { class: kind, ...block, blocked: true, attempts: earlier.length, history: earlier };
}

/** The class of the latest pass alone, without the doubt that earlier attempts left. */
export function latestClass(failure: Failure): FailureClass {
	return failure.blocked ? 'transient' : (failure.history.at(-1)?.class ?? failure.class);
}

/** Applies a user's rules to the latest attempt. */
export function reclassify(failure: Failure, rules: ClassRules): Failure {
	const latest = failure.history.at(-1);
	if (!latest || failure.blocked || rules.length === 0) return failure;
	return { ...failure, ...afterAttempt(failure.history.slice(0, -1), applyRules(latest, rules)) };
}

function isDiagnosis(value: unknown): value is Diagnosis {
	return (
		isObject(value) &&
		FAILURE_CLASSES.includes(value.class as FailureClass) &&
		typeof value.reason === 'string' &&
		typeof value.message === 'string'
	);
}

/** Whether a field is this package's `failure`, unlike an order's own field of that name. */
export function isFailure(value: unknown): value is Failure {
	if (!isDiagnosis(value)) return false;
	const { attempts, history } = value as Partial<Failure>;
	return Number.isInteger(attempts) && Array.isArray(history) && history.every(isDiagnosis);
}

export function validInstant(value: unknown): string | undefined {
	const time = typeof value === 'string' ? Date.parse(value) : NaN;
	return time >= 0 && time < Date.UTC(9999, 0) ? new Date(time).toISOString() : undefined;
}

/** A `failure` travels in the item, where any node may have changed it, so it is cleaned for storage. */
export function cleanDiagnosis(
	given: Diagnosis & { node?: string },
): Diagnosis & { node?: string } {
	const retryAt = validInstant(given.retryAt);
	return {
		class: given.class,
		reason: redact(given.reason, 60),
		message: redact(given.message, 600),
		...(Number.isInteger(given.status) && { status: given.status! % 1000 }),
		...(retryAt && { retryAt }),
		...(typeof given.node === 'string' && { node: redact(given.node, 200) }),
	};
}

export const IDEMPOTENT_FOR_MS = 365 * 86_400_000;

/** A failure of a request that may always be repeated. */
export function idempotent(failure: Failure, now: number): Failure {
	return { ...failure, safeUntil: new Date(now + IDEMPOTENT_FOR_MS).toISOString() };
}
