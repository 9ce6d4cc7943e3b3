import { cleanDiagnosis, validInstant, type Attempt, type Failure } from './failure.ts';
import type { FailureClass } from './known-messages.ts';

export const LETTER_STATUSES = ['pending', 'in_progress', 'resolved', 'discarded'] as const;
export type LetterStatus = (typeof LETTER_STATUSES)[number];

export const SEVERITIES = ['low', 'medium', 'high', 'critical'] as const;
export type Severity = (typeof SEVERITIES)[number];

export const DEFAULT_SEVERITY: Record<FailureClass, Severity> = {
	transient: 'low',
	permanent: 'medium',
	unknown: 'high',
};

/** A refused credential stops every item until a person acts, although no item is at fault. */
export function getDefaultSeverity(failureClass: FailureClass, reason: string): Severity {
	return failureClass === 'transient' && reason === 'credentials'
		? 'critical'
		: DEFAULT_SEVERITY[failureClass];
}

/** Minutes before each automatic try. After the last one, a letter waits for a person. */
export const RETRY_MINUTES: readonly number[] = [1, 5, 30, 120, 360];

const MAX_HISTORY = 100;

/** The part of a letter that its failures decide. */
export interface Standing {
	class: FailureClass;
	attempts: number;
	/** Replays that were made and not blocked. */
	tries: number;
	history: Attempt[];
	safeUntil: Date | null;
	nextTryAt: Date | null;
}

interface Circumstances {
	/** Whether the work may have happened, whatever this failure says. */
	inDoubt: boolean;
	/** Until when the work of this failure, and that of `inDoubt`, is safe to repeat. */
	safeUntil: Date | null;
	/** The time that the failure named for the next attempt. */
	retryAt?: Date;
	/** Whether the same run has reported on the letter before. */
	repeated: boolean;
	/** False for a new delivery of the item, which uses up none of its letter's tries. */
	replayed: boolean;
	manual: boolean;
	replayable: boolean;
	retryMinutes: readonly number[];
	now: Date;
}

function nextTry(standing: Omit<Standing, 'nextTryAt'>, failure: Failure, given: Circumstances) {
	if (given.manual || !given.replayable || standing.class === 'permanent') return null;
	// Being blocked uses up no try, so it always comes round again at the shortest step.
	const minutes = given.retryMinutes[failure.blocked ? 0 : standing.tries];
	if (minutes === undefined) return null;
	const named = given.retryAt?.getTime() ?? 0;
	const due = new Date(Math.max(given.now.getTime() + minutes * 60_000, named));
	const safe = standing.safeUntil !== null && due < standing.safeUntil;
	return standing.class === 'unknown' && !safe ? null : due;
}

/** The earlier of two safety windows. Null means that there is none. */
export function getShorterWindow(first: Date | null, second: Date | null): Date | null {
	return first && second && (first < second ? first : second);
}

const getAttemptId = ({ at, node, reason }: Attempt) => `${at} ${node} ${reason}`;

/** Where a letter stands after one more failure. `before` is absent for a new letter. */
export function afterFailure(
	before: Standing | undefined,
	failure: Failure,
	given: Circumstances,
): Standing {
	const known = new Set(given.repeated ? before?.history.map(getAttemptId) : []);
	const attempts = failure.history
		.map((attempt) => ({
			at: validInstant(attempt.at) ?? given.now.toISOString(),
			...cleanDiagnosis(attempt),
		}))
		.filter((attempt) => !known.has(getAttemptId(attempt)));
	const wasUnknown = before?.class === 'unknown';
	const isUnknown = given.inDoubt || failure.class === 'unknown';
	// A remote API's idempotency window starts at the first attempt, so a later one can only shorten it.
	const earlierWindow =
		wasUnknown && isUnknown
			? getShorterWindow(before.safeUntil, given.safeUntil)
			: before?.safeUntil;
	const standing = {
		class: wasUnknown || isUnknown ? 'unknown' : failure.class,
		attempts: (before?.attempts ?? 0) + attempts.length,
		tries: (before?.tries ?? 0) + Number(given.replayed && !given.repeated && !failure.blocked),
		history: [...(before?.history ?? []), ...attempts].slice(-MAX_HISTORY),
		safeUntil: wasUnknown ? (earlierWindow ?? null) : given.safeUntil,
	};
	const isUnchanged =
		given.repeated && attempts.length === 0 && !isUnknown && standing.class === before?.class;
	return {
		...standing,
		nextTryAt: isUnchanged ? before.nextTryAt : nextTry(standing, failure, given),
	};
}
