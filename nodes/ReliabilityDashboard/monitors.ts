import type { ServerResponse } from 'node:http';
import { Problem } from '../../lib/policy/problem.ts';
import { listCircuits } from '../../lib/store/circuits.ts';
import { findQueuesWithoutConsumer } from '../../lib/store/findings.ts';
import { forgetWatchdogs, watchdogLastHeard } from '../../lib/store/incidents.ts';
import { countJobs, listJobs } from '../../lib/store/jobs.ts';
import { queueStatistics } from '../../lib/store/letters.ts';
import type { Session } from '../../lib/store/session.ts';
import type { Action, Visit } from './visit.ts';

/** A watchdog checks every few seconds. */
const WATCHDOG_SILENCE_SECONDS = 60;
const MAX_SERIES = 10_000;

export async function watchdogState(db: Session) {
	const heard = await watchdogLastHeard(db);
	if (!heard) return { state: 'none' } as const;
	const state = heard.secondsAgo > WATCHDOG_SILENCE_SECONDS ? 'stopped' : 'running';
	return { state, ...heard } as const;
}

/** Only a person can tell a watchdog that was removed on purpose from one that died. */
export const forgetWatchdog: Action = async ({ db }) => {
	if ((await watchdogState(db)).state === 'running') {
		throw new Problem('A watchdog is running again', 'Unpublish its workflow to remove it');
	}
	await forgetWatchdogs(db, WATCHDOG_SILENCE_SECONDS);
	return { outcome: 'Forgot the stopped watchdog.' };
};

export async function jobTotals(db: Session) {
	const counts = await countJobs(db);
	const sum = (rows: typeof counts) => rows.reduce((total, { count }) => total + count, 0);
	return { all: sum(counts), down: sum(counts.filter(({ down }) => down)) };
}

async function check(db: Session) {
	try {
		const [jobs, { state }, queues] = await Promise.all([
			jobTotals(db),
			watchdogState(db),
			findQueuesWithoutConsumer(db),
		]);
		const healthy = jobs.down === 0 && state !== 'stopped' && queues.length === 0;
		return {
			healthy,
			database: 'up',
			watchdog: state,
			jobsDown: jobs.down,
			queuesWithoutConsumer: queues.length,
		};
	} catch (fault) {
		if (fault instanceof Problem) return { healthy: false, database: 'down' };
		throw fault;
	}
}

export async function health({ db }: Visit, response: ServerResponse): Promise<void> {
	const report = await check(db);
	response.writeHead(report.healthy ? 200 : 503, { 'Content-Type': 'application/json' });
	response.end(`${JSON.stringify(report)}\n`);
}

type Sample = [labels: Record<string, string>, value: number | boolean];

/** One metric in Prometheus's text format, which has three escapes. */
function gauge(name: string, help: string, samples: Sample[]): string {
	const quoted = (text: string) => `"${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;
	const lines = samples.map(([labels, value]) => {
		const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
		return `reliability_${name}${pairs.length > 0 ? `{${pairs.join()}}` : ''} ${Number(value)}\n`;
	});
	return `# HELP reliability_${name} ${help}\n# TYPE reliability_${name} gauge\n${lines.join('')}`;
}

export async function metrics({ db }: Visit, response: ServerResponse): Promise<void> {
	const [queues, circuits, jobs, watchdog] = await Promise.all([
		queueStatistics(db),
		listCircuits(db, MAX_SERIES),
		listJobs(db, { limit: MAX_SERIES }),
		watchdogLastHeard(db),
	]);
	const byQueue = (read: (queue: (typeof queues)[number]) => number | boolean) =>
		queues.map((row): Sample => [{ queue: row.queue }, read(row)]);
	const text = [
		gauge(
			'letters',
			'Stored letters.',
			queues.flatMap(({ queue, pending, inProgress, resolved, discarded }) =>
				Object.entries({ pending, in_progress: inProgress, resolved, discarded }).map(
					([status, count]): Sample => [{ queue, status }, count],
				),
			),
		),
		gauge(
			'letters_waiting_for_person',
			'Letters that will not be tried again by themselves.',
			byQueue((queue) => queue.waitingForPerson),
		),
		gauge(
			'oldest_open_letter_age_seconds',
			'The age of the oldest open letter, or 0.',
			byQueue((queue) => queue.oldestAgeSeconds ?? 0),
		),
		gauge(
			'queue_listening',
			'Whether a Dead Letter Trigger listens on the queue.',
			byQueue((queue) => queue.listening),
		),
		gauge(
			'circuit_open',
			'Whether the circuit is anything but closed.',
			circuits.map(({ name, state }) => [{ circuit: name }, state !== 'closed']),
		),
		// Prometheus keeps the label "job" for the scrape's own name.
		gauge(
			'job_down',
			'Whether the job is late, unfinished or at fault.',
			jobs.map(({ name, down }) => [{ name }, down]),
		),
		gauge(
			'job_last_beat_timestamp_seconds',
			'When the job last finished.',
			jobs.flatMap(({ name, beatAt }): Sample[] => (beatAt ? [[{ name }, +beatAt / 1000]] : [])),
		),
		gauge(
			'watchdog_silence_seconds',
			'The time since a Watchdog Trigger last made its checks.',
			watchdog ? [[{}, watchdog.secondsAgo]] : [],
		),
	];
	response.writeHead(200, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' });
	response.end(text.join(''));
}
