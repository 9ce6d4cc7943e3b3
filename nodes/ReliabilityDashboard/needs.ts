import type { CircuitStatus } from '../../lib/store/circuits.ts';
import type { ErrorGroup } from '../../lib/store/error-groups.ts';
import type { Incident } from '../../lib/store/incidents.ts';
import type { JobState } from '../../lib/store/jobs.ts';
import type { LetterGroup } from '../../lib/store/letter-groups.ts';
import { VIEWS, tally, within } from './selection.ts';
import { link } from './visit.ts';
import { words } from './words.ts';

/** Something that needs a person now. */
export interface Need {
	tone: 'bad' | 'warn';
	title: string;
	detail: string;
	href: string;
}

interface Facts {
	groups: LetterGroup[];
	listening: Set<string>;
	circuits: CircuitStatus[];
	/** Those that are down come first. */
	jobs: JobState[];
	jobCounts: { down: number };
	errors: ErrorGroup[];
	incidents: Incident[];
	watchdog: { state: string; secondsAgo?: number };
}

const { some, duration, jobBadge } = words;

function* ofQueue(queue: string, groups: LetterGroup[], listening: boolean): Generator<Need> {
	const waiting = within(groups, VIEWS.waiting).sort((a, b) => b.count - a.count);
	const { doubtful, failed } = Object.groupBy(waiting, (group) =>
		group.class === 'unknown' ? 'doubtful' : 'failed',
	);
	const href = (part: LetterGroup[]) => {
		const [{ firstId, class: kind }] = part as [LetterGroup];
		if (tally(part).count === 1) return link('letter', { id: firstId });
		const alike = part.every((group) => group.class === kind);
		return link('letters', { view: 'waiting', queue, class: alike ? kind : undefined });
	};
	if (doubtful) {
		yield {
			tone: 'bad',
			title: `${some(tally(doubtful), 'letter')} in ${queue} may have gone through`,
			detail: 'Check at the destination, then say whether it happened.',
			href: href(doubtful),
		};
	}
	if (failed) {
		yield {
			tone: 'warn',
			title: `${some(tally(failed), 'letter')} in ${queue} will not be tried again`,
			detail: failed[0]!.message,
			href: href(failed),
		};
	}
	const due = tally(groups, { ...VIEWS.retrying, statuses: ['pending'] });
	if (due.count > 0 && !listening) {
		yield {
			tone: 'warn',
			title: `No trigger is listening on ${queue}`,
			detail: `${some(due, 'letter')} cannot be retried until their workflow is published with a Dead Letter Trigger for this queue.`,
			href: link('letters', { view: 'retrying', queue }),
		};
	}
}

function* ofWatching({ watchdog, incidents, jobs, jobCounts }: Facts): Generator<Need> {
	if (watchdog.state === 'stopped') {
		yield {
			tone: 'bad',
			title: 'The watchdog has stopped, so no alerts are sent',
			detail: `It was last heard ${duration(watchdog.secondsAgo!)} ago. Publish its workflow again.`,
			href: link('alerts'),
		};
	}
	const undelivered = incidents.filter(({ failedDeliveries }) => failedDeliveries > 0).length;
	if (undelivered > 0) {
		yield {
			tone: 'bad',
			title: `${some(undelivered, 'alert')} could not be delivered`,
			detail: "The watchdog's workflow fails. Look at its executions in n8n.",
			href: link('alerts'),
		};
	}
	if (jobCounts.down > 0) {
		const down = jobs.filter((job) => job.down);
		yield {
			tone: 'bad',
			title: `${some(jobCounts.down, 'job is', 'jobs are')} down`,
			detail: down.map((job) => `${job.name}: ${jobBadge(job)[1].toLowerCase()}`).join(' · '),
			href: link('jobs'),
		};
	}
}

/** The gravest first. */
export function needsOf(facts: Facts): Need[] {
	const queues = Map.groupBy(facts.groups, ({ queue }) => queue);
	const circuits = facts.circuits.filter(({ state }) => state !== 'closed');
	const errors = facts.errors.filter(({ active, severity }) => active && severity !== 'low');
	return [
		...ofWatching(facts),
		...[...queues].flatMap(([name, groups]) => [
			...ofQueue(name, groups, facts.listening.has(name)),
		]),
		...circuits.map(({ name, state, lastFailure }): Need => {
			const forced = state === 'forced_open';
			return {
				tone: forced ? 'warn' : 'bad',
				title: `Calls to ${name} are blocked`,
				detail: forced
					? 'Its circuit is forced open until someone resets it.'
					: (lastFailure ?? ''),
				href: link('circuits'),
			};
		}),
		...errors.map(({ id, workflowName, burst, message, severity }): Need => ({
			tone: severity === 'critical' ? 'bad' : 'warn',
			title: `${workflowName ?? 'A workflow'} has just failed${burst > 1 ? ` ${some(burst, 'time')}` : ''}`,
			detail: message,
			href: link('error', { id }),
		})),
	].sort((a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'));
}
