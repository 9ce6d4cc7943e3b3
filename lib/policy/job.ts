import { isDeepStrictEqual } from 'node:util';
import type { Origin } from './origin.ts';
import { DAILY, LONGEST_GRACE_SECONDS, type Deadline, type Expectation } from './schedule.ts';

type JobFault = 'failed' | 'too_few' | 'too_slow';
export type JobProblem = JobFault | 'unfinished' | 'late' | 'never_heard';
/** A `draft` job has only run in the editor, and a `waiting` one is not yet due for its first run. */
export type JobStatus = JobProblem | 'ok' | 'running' | 'waiting' | 'paused' | 'draft';

export interface Job {
	name: string;
	heardAt: Date | null;
	beatAt: Date | null;
	startedAt: Date | null;
	dueAt: Date | null;
	lateAt: Date | null;
	/** When the oldest run that has started counts as unfinished. */
	finishBy: Date | null;
	faultedAt: Date | null;
	pausedAt: Date | null;
	count: number | null;
	minCount: number | null;
	/** How long the last run took. */
	seconds: number | null;
	maxSeconds: number | null;
	openRuns: number;
	draft: boolean;
	fault: JobFault | null;
	message: string | null;
	/** The executions that last started and last ended a run. */
	startedIn: string | null;
	endedIn: string | null;
	pausedBy: string | null;
	/** The expectation in force. */
	expectation: Expectation | null;
	/** What a Watchdog Trigger's list of expected jobs says. */
	declared: Expectation | null;
	origin: Origin | null;
}

export interface Beat {
	kind: 'beat';
	count: number;
	minCount: number;
	/** What the node says, which comes before a declaration, which comes before what is `inferred`. */
	stated?: Expectation;
	inferred?: Expectation;
	graceSeconds?: number;
}

export type Signal =
	Beat | { kind: 'start'; maxSeconds?: number } | { kind: 'fail'; message: string };

export interface Clock {
	now: Date;
	deadline: (expectation: Expectation) => Deadline;
}

const NO_RUN = { finishBy: null, openRuns: 0 };

function started(job: Job, maxSeconds: number | undefined, origin: Origin, now: Date): Job {
	const graceMs =
		job.lateAt && job.dueAt
			? job.lateAt.getTime() - job.dueAt.getTime()
			: LONGEST_GRACE_SECONDS * 1000;
	// A job that starts again and again without finishing keeps its first deadline.
	const finishBy =
		job.finishBy ?? new Date(now.getTime() + (maxSeconds ? maxSeconds * 1000 : graceMs));
	return {
		...job,
		startedAt: now,
		startedIn: origin.executionId ?? null,
		openRuns: job.openRuns + 1,
		maxSeconds: maxSeconds ?? null,
		finishBy,
	};
}

/** Where runs overlap, only the one that started last can be timed. */
function secondsTaken(job: Job, { executionId }: Origin, now: Date): number | null {
	if (job.openRuns === 0) return job.endedIn === executionId ? job.seconds : null;
	const own = job.openRuns === 1 || job.startedIn === executionId;
	return own ? (now.getTime() - job.startedAt!.getTime()) / 1000 : null;
}

function beaten(job: Job, beat: Beat, origin: Origin, { now, deadline }: Clock): Job {
	const sameRun = job.endedIn === origin.executionId && job.openRuns === 0;
	const count = beat.count + (sameRun ? (job.count ?? 0) : 0);
	const seconds = secondsTaken(job, origin, now);
	const expectation = {
		...(beat.stated ?? job.declared ?? beat.inferred ?? DAILY),
		...(beat.graceSeconds !== undefined && { graceSeconds: beat.graceSeconds }),
	};
	// One execution may take both branches, and its successes must not hide its failure.
	const failed = sameRun && job.fault === 'failed';
	const slow = seconds !== null && seconds > (job.maxSeconds ?? Infinity);
	const fault = failed ? 'failed' : count < beat.minCount ? 'too_few' : slow ? 'too_slow' : null;
	return {
		...job,
		...NO_RUN,
		...deadline(expectation),
		expectation,
		beatAt: now,
		endedIn: origin.executionId ?? null,
		count,
		minCount: beat.minCount,
		seconds,
		fault,
		faultedAt: fault && (job.faultedAt ?? now),
		message: failed ? job.message : null,
	};
}

function failed(job: Job, message: string, origin: Origin, now: Date): Job {
	return {
		...job,
		...NO_RUN,
		endedIn: origin.executionId ?? null,
		count: null,
		seconds: secondsTaken(job, origin, now),
		fault: 'failed',
		faultedAt: job.faultedAt ?? now,
		message,
	};
}

/** The job after a signal. A run in the editor can make up for a missed one, but raises no alarm. */
export function afterSignal(before: Job, signal: Signal, origin: Origin, clock: Clock): Job {
	const { now } = clock;
	const watched = !before.draft && (before.heardAt !== null || before.declared !== null);
	const job = {
		...(before.draft && !origin.manual ? unheard(before) : before),
		heardAt: now,
		origin,
		draft: origin.manual && !watched,
	};
	const after =
		signal.kind === 'beat'
			? beaten(job, signal, origin, clock)
			: signal.kind === 'start'
				? started(job, signal.maxSeconds, origin, now)
				: failed(job, signal.message, origin, now);
	if (!origin.manual || !watched) return after;
	if (signal.kind !== 'beat' || after.fault) return before;
	// A schedule that is being edited counts once it is published.
	const expectation = before.expectation ?? after.expectation!;
	return { ...after, expectation, ...clock.deadline(expectation) };
}

/** Drops what runs in the editor left behind. */
function unheard(job: Job): Job {
	const times = { heardAt: null, beatAt: null, dueAt: null, lateAt: null };
	return { ...job, ...NO_RUN, ...times, draft: false, fault: null, faultedAt: null };
}

/** Declaring a job again, as every restart does, leaves its deadline alone. */
export function afterDeclaring(before: Job, declared: Expectation, { deadline }: Clock): Job {
	if (isDeepStrictEqual(before.declared, declared)) return before;
	const job = { ...(before.draft ? unheard(before) : before), declared };
	return job.beatAt ? job : { ...job, expectation: declared, ...deadline(declared) };
}

/** What was missed or went wrong during a pause is not held against the job. */
export function afterResuming(job: Job, { deadline }: Clock): Job {
	if (!job.pausedAt) return job;
	return {
		...job,
		...NO_RUN,
		...(job.expectation && deadline(job.expectation)),
		pausedAt: null,
		pausedBy: null,
		fault: null,
		faultedAt: null,
	};
}
