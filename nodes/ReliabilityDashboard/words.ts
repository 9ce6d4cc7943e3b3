import { DateTime } from 'luxon';
import type { CircuitState } from '../../lib/policy/circuit.ts';
import type { KeyState } from '../../lib/policy/claim.ts';
import type { JobStatus } from '../../lib/policy/job.ts';
import type { FailureClass } from '../../lib/policy/known-messages.ts';
import type { LetterAction } from '../../lib/policy/letter-action.ts';
import type { Severity } from '../../lib/policy/letter.ts';
import type { LogLevel } from '../../lib/policy/log-record.ts';
import { span } from '../../lib/policy/wording.ts';
import type { Letter } from '../../lib/store/letters.ts';

export type Badge = [tone: 'good' | 'bad' | 'warn' | 'info' | 'plain', label: string];

/** A count, with whether there are more than were counted. */
export interface Tally {
	count: number;
	more?: boolean;
}

const digits = new Intl.NumberFormat('en');

function number(value: number | Tally): string {
	if (typeof value === 'number') return digits.format(value);
	return digits.format(value.count) + (value.more ? '+' : '');
}

/** Such as "1 letter is" or "1,200 letters are". */
function some(value: number | Tally, one: string, many = `${one}s`): string {
	return `${number(value)} ${number(value) === '1' ? one : many}`;
}

function sentence(code: string): string {
	return code.replaceAll('_', ' ').replace(/^./, (first) => first.toUpperCase());
}

const UNITS = [
	[86_400, 'day', 'days'],
	[3600, 'h', 'h'],
	[60, 'min', 'min'],
] as const;

function duration(seconds: number): string {
	const [size, one, many] = UNITS.find(([unit]) => seconds >= 2 * unit) ?? [1, 's', 's'];
	return some(Math.round(seconds / size), one, many);
}

const REASONS = new Map(
	Object.entries({
		circuit_open: 'Held by an open circuit',
		circuit_unknown: 'Circuit could not be checked',
		constraint: 'Database rule broken',
		credentials: 'Login refused',
		dns: 'Host not found',
		key_conflict: 'Same ID, different content',
		lease_ended: 'Work fell silent',
		not_settled: 'Run ended unconfirmed',
		timeout: 'No answer in time',
		unavailable: 'Service unavailable',
	}),
);

const CLASSES: Record<FailureClass, Badge> = {
	transient: ['info', 'Temporary'],
	unknown: ['bad', 'May have happened'],
	permanent: ['warn', 'Needs a fix'],
};

const CIRCUITS: Record<CircuitState, Badge> = {
	closed: ['good', 'Closed'],
	open: ['bad', 'Open'],
	half_open: ['warn', 'Testing'],
	forced_open: ['warn', 'Forced open'],
};

function letterBadge({ status, replayRequested, nextTryAt }: Letter): Badge {
	if (status === 'resolved') return ['good', 'Resolved'];
	if (status === 'discarded') return ['plain', 'Discarded'];
	if (status === 'in_progress') return ['info', 'Replaying'];
	if (replayRequested) return ['info', 'Replay requested'];
	return nextTryAt ? ['info', 'Will retry'] : ['warn', 'Needs a person'];
}

const KEYS: Record<KeyState, Badge> = {
	pending: ['info', 'Being worked on'],
	confirmed: ['good', 'Done'],
	released: ['plain', 'Not done'],
	uncertain: ['bad', 'May have happened'],
};

const JOBS: Record<JobStatus, Badge> = {
	ok: ['good', 'On time'],
	running: ['info', 'Running'],
	waiting: ['plain', 'Not yet due'],
	paused: ['plain', 'Paused'],
	draft: ['plain', 'Editor only'],
	late: ['bad', 'Late'],
	never_heard: ['bad', 'Never ran'],
	unfinished: ['bad', 'Unfinished'],
	failed: ['bad', 'Failed'],
	too_few: ['bad', 'Too few items'],
	too_slow: ['warn', 'Too slow'],
};

const TONES: Record<Severity | LogLevel, Badge[0]> = {
	low: 'plain',
	medium: 'warn',
	high: 'bad',
	critical: 'bad',
	debug: 'plain',
	info: 'info',
	warn: 'warn',
	error: 'bad',
};

const DEEDS: Record<LetterAction, string> = {
	replay: 'Replay requested',
	clear: 'Marked as not happened',
	clearAndReplay: 'Marked as not happened and replay requested',
	edit: 'Payload edited',
	resolve: 'Resolved',
	discard: 'Discarded',
	delete: 'Deleted',
};

export const words = {
	span,
	deed: (action: LetterAction) => DEEDS[action] ?? sentence(action),
	keyBadge: (state: KeyState) => KEYS[state],
	jobBadge: (job: { status: JobStatus }) => JOBS[job.status],
	levelBadge: (level: Severity | LogLevel): Badge => [TONES[level], sentence(level)],
	number,
	some,
	sentence,
	duration,
	letterBadge,
	cause: (reason: string) => REASONS.get(reason) ?? sentence(reason),
	classBadge: (kind: FailureClass) => CLASSES[kind],
	circuitBadge: (state: CircuitState) => CIRCUITS[state],
	/** A stored address is a link only if it is a web address. */
	webUrl: (url: string | null) => (/^https?:\/\//i.test(url ?? '') ? url : undefined),
};

/** Instants as people read them, in the workflow's time zone. */
export function clock(zone: string, now = Date.now()) {
	return {
		now,
		exact: (at: Date | string | number) =>
			DateTime.fromJSDate(new Date(at), { zone }).toFormat('d LLL yyyy, HH:mm:ss', {
				locale: 'en',
			}),
		relative(at: Date | string): string {
			const seconds = (new Date(at).getTime() - now) / 1000;
			if (Math.abs(seconds) < 2) return 'just now';
			return seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
		},
	};
}
