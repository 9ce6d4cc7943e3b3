import type { ErrorReport } from './error-report.ts';
import type { JobProblem } from './job.ts';
import type { FailureClass } from './known-messages.ts';
import type { Severity } from './letter.ts';
import type { Origin } from './origin.ts';
import { counted, span, utcTime } from './wording.ts';

/** Letters are counted this far, so that a check costs the same however many there are. */
export const COUNTED_LETTERS = 1000;

interface JobFacts {
	dueAt: string | null;
	beatAt: string | null;
	startedAt: string | null;
	count: number | null;
	minCount: number | null;
	seconds: number | null;
	maxSeconds: number | null;
	message: string | null;
	origin: Origin | null;
}

interface LetterFacts extends Partial<ErrorReport> {
	count: number;
	letterId: number;
}

/** The letter that has been due longest. */
export interface ConsumerFacts {
	workflowId: string | null;
	workflowName: string | null;
	scope: string | null;
}

export interface DigestFacts {
	held: number;
	groups: number;
	largest: Array<ErrorReport & { held: number }>;
	queues: Array<{ queue: string; open: number; waitingForPerson: number }>;
	moreQueues: number;
}

/** What a watchdog found. The `subject` names the job, circuit, queue, error group or day. */
export type Finding = { subject: string } & (
	| { kind: 'job'; problem: JobProblem; facts: JobFacts }
	| { kind: 'circuit'; problem: 'open' | 'forced_open'; facts: { message: string | null } }
	| { kind: 'letters'; problem: 'waiting_for_person'; facts: LetterFacts }
	| { kind: 'consumer'; problem: 'no_consumer'; facts: ConsumerFacts }
	| { kind: 'backlog'; problem: 'too_many' | 'too_old'; facts: { size: number; oldestAt: string } }
	| {
			kind: 'errors';
			problem: 'growing' | 'undelivered';
			facts: ErrorReport & { count: number; since: string };
	  }
	| { kind: 'digest'; problem: 'daily'; facts: DigestFacts }
	| { kind: 'database'; problem: 'unreachable'; facts: { message: string } }
);

export type IncidentKind = Finding['kind'];

export interface Description {
	severity: Severity;
	title: string;
	message: string;
	/** The title of the notice that it is over. */
	recovery: string;
	/** The query of its page on the dashboard. */
	page: Record<string, string>;
	/** One for each entry of a list. */
	lines?: string[];
	count?: number;
	/** The run or failure behind it. */
	source?: Partial<Omit<ErrorReport, 'class'>> & { class?: FailureClass };
}

function jobTrouble(problem: JobProblem, facts: JobFacts): [title: string, message: string] {
	const last = facts.beatAt ? ` It last finished at ${utcTime(facts.beatAt)}.` : '';
	switch (problem) {
		case 'never_heard':
			return ['has never run', `Its first run was due at ${utcTime(facts.dueAt!)}.`];
		case 'late':
			return ['is late', `It was due at ${utcTime(facts.dueAt!)}.${last}`];
		case 'unfinished':
			return [
				'started but has not finished',
				`It last started at ${utcTime(facts.startedAt!)}.${last}`,
			];
		case 'failed':
			return ['failed', facts.message ?? ''];
		case 'too_few':
			return [
				facts.count === 0 ? 'ran but did nothing' : 'handled too few items',
				`It handled ${counted(facts.count!, 'item')}, and its minimum is ${facts.minCount}.`,
			];
		case 'too_slow':
			return [
				'was too slow',
				`It took ${span(facts.seconds!)}, and its limit is ${span(facts.maxSeconds ?? 0)}.`,
			];
	}
}

function describeDigest({ held, groups, largest, queues, moreQueues }: DigestFacts): Description {
	const open = queues.reduce((total, queue) => total + queue.open, 0);
	const more = (count: number, noun: string) => (count > 0 ? [`and ${counted(count, noun)}`] : []);
	const letters = `${counted(open, 'open letter')}${moreQueues > 0 ? ' in the largest queues' : ''}`;
	return {
		severity: 'low',
		title: `Daily digest: ${counted(held, 'held error')}, ${letters}`,
		message: `${counted(held, 'error')} in ${counted(groups, 'group')} raised no alert since the last digest.`,
		recovery: '',
		page: { page: 'errors' },
		count: held,
		lines: [
			...largest.map(
				(group) =>
					`${group.held.toLocaleString('en-US')} × ${[group.workflowName, group.node].filter(Boolean).join(' / ')}: ${group.message}`,
			),
			...more(groups - largest.length, 'smaller group'),
			...queues.map(
				({ queue, open, waitingForPerson }) =>
					`Queue "${queue}": ${counted(open, 'open letter')}, ${waitingForPerson} waiting for a person`,
			),
			...more(moreQueues, 'smaller queue'),
		],
	};
}

function describeMissingConsumer({ workflowId, workflowName, scope }: ConsumerFacts): string {
	const target = scope ? `, connected to the Claim with the scope "${scope}"` : '';
	return `Publish "${workflowName ?? workflowId}" with a Dead Letter Trigger for this queue${target}, or turn on 'Accept Letters From Other Workflows' in another workflow's trigger.`;
}

/** A finding in words. */
export function describeFinding({ kind, subject, problem, facts }: Finding): Description {
	switch (kind) {
		case 'job': {
			const [trouble, message] = jobTrouble(problem, facts);
			return {
				severity: problem === 'too_slow' ? 'medium' : 'high',
				title: `Job "${subject}" ${trouble}`,
				message,
				recovery: `Job "${subject}" is running well again`,
				page: { page: 'jobs' },
				source: facts.origin ?? undefined,
			};
		}
		case 'circuit':
			return {
				severity: problem === 'open' ? 'high' : 'medium',
				title: `Circuit "${subject}" ${problem === 'open' ? 'is open' : 'was forced open'}`,
				message:
					problem === 'open'
						? `Calls are blocked until a probe succeeds. Last failure: ${facts.message ?? 'not recorded'}`
						: 'Calls are blocked until the circuit is reset.',
				recovery: `Circuit "${subject}" is closed again`,
				page: { page: 'circuits' },
			};
		case 'letters': {
			const { count, letterId, message } = facts;
			const letters = `${count >= COUNTED_LETTERS ? 'At least ' : ''}${counted(count, 'letter')}`;
			return {
				severity: facts.severity === 'low' ? 'medium' : (facts.severity ?? 'medium'),
				title: `${letters} in "${subject}" ${count === 1 ? 'waits' : 'wait'} for a person`,
				message: `Letter ${letterId}: ${message}`,
				recovery: `No letter in "${subject}" waits for a person any more`,
				page:
					count === 1
						? { page: 'letter', id: String(letterId) }
						: { page: 'letters', queue: subject },
				count,
				source: facts,
			};
		}
		case 'consumer':
			return {
				severity: 'high',
				title: `Letters in "${subject}" are due, and no Dead Letter Trigger replays them`,
				message: describeMissingConsumer(facts),
				recovery: `The due letters in "${subject}" are being replayed or have been closed`,
				page: { page: 'letters', queue: subject },
				source: { workflowId: facts.workflowId, workflowName: facts.workflowName },
			};
		case 'backlog':
			return {
				severity: 'medium',
				title: `Queue "${subject}" has ${problem === 'too_many' ? `more than ${counted(facts.size, 'open letter')}` : 'letters that have been open too long'}`,
				message: `Its oldest open letter is from ${utcTime(facts.oldestAt)}.`,
				recovery: `Queue "${subject}" is within its limits again`,
				page: { page: 'letters', queue: subject },
			};
		case 'errors': {
			const place = `"${facts.workflowName ?? facts.workflowId ?? 'A workflow'}"`;
			return {
				severity: facts.severity === 'low' ? 'medium' : facts.severity,
				title:
					problem === 'growing'
						? `${place} keeps failing: ${counted(facts.count, 'time')} since ${utcTime(facts.since)}`
						: `${place} failed, and its first alert may not have arrived`,
				message: facts.message,
				recovery: `${place} has stopped failing in this way`,
				page: { page: 'errors' },
				count: facts.count,
				source: facts,
			};
		}
		case 'digest':
			return describeDigest(facts);
		case 'database':
			return {
				severity: 'critical',
				title: 'The watchdog cannot use its database',
				message: `Nothing is watched until it is back. ${facts.message}`,
				recovery: 'The watchdog has its database back',
				page: {},
			};
	}
}
