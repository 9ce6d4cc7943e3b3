import { DateTime } from 'luxon';
import { plainText, readText } from './input.ts';
import { Problem } from './problem.ts';

export type Schedule = { everySeconds: number } | { cron: string; zone: string };

/** When a job should be heard from. Without a grace it gets half its period, within limits. */
export type Expectation = Schedule & { graceSeconds?: number };

export const DAILY: Expectation = { everySeconds: 25 * 3600 };

const SHORTEST_GRACE_SECONDS = 10;
export const LONGEST_GRACE_SECONDS = 3600;
/** A beat this much before its time is that run's beat, from a clock that is a little ahead. */
const EARLY_MS = 30_000;

type CronParser = typeof import('cron-parser').CronExpressionParser;
let parser: CronParser | undefined;

function parse(cron: string, currentDate: Date) {
	// eslint-disable-next-line @typescript-eslint/no-require-imports -- loaded on first use, to keep n8n's start short
	parser ??= (require('cron-parser') as typeof import('cron-parser')).CronExpressionParser;
	return parser.parse(cron, { currentDate, tz: 'UTC' });
}

export function readCron(value: unknown, label: string): string {
	const cron = plainText(readText(value, label))
		.replace(/^["'`“”„‘’] ?| ?["'`“”‘’]$/g, '')
		// A space inside a list or range would move every later field by one.
		.replace(/ ?([,/-]) ?/g, '$1')
		.replace(/^@.*/, (name) => name.toLowerCase().replace('midnight', 'daily'));
	try {
		// The parser fills in missing fields and picks a random value for H, which would hide a mistake.
		if (!/^(@\w+|\S+( \S+){4,5})$/.test(cron) || /\bH\b/.test(cron) || cron.length > 200)
			throw new Error('it needs five fields, or six with seconds first');
		parse(cron, new Date()).next();
		return cron;
	} catch (error) {
		throw new Problem(
			`'${label}' is not a usable cron expression: ${(error as Error).message}`,
			'Write minute, hour, day, month and weekday, such as 0 2 * * * or */15 8-18 * * MON-FRI',
		);
	}
}

/**
 * The next run by the wall clock. Schedulers differ in the hour that a clock change repeats or skips,
 * so a time in it counts as the latest instant that it can mean.
 */
export function nextRun(cron: string, zone: string, after: Date): Date {
	const wall = DateTime.fromJSDate(after, { zone }).setZone('UTC', { keepLocalTime: true });
	const next = parse(cron, wall.toJSDate()).next().toDate();
	const readings = DateTime.fromJSDate(next, { zone: 'UTC' })
		.setZone(zone, { keepLocalTime: true })
		.getPossibleOffsets();
	return new Date(Math.max(...readings.map((reading) => reading.toMillis())));
}

function nextPeriod(schedule: Schedule, from: Date): { due: number; periodMs: number } {
	if ('everySeconds' in schedule) {
		const periodMs = schedule.everySeconds * 1000;
		return { due: from.getTime() + periodMs, periodMs };
	}
	const after = (instant: number) =>
		nextRun(schedule.cron, schedule.zone, new Date(instant)).getTime();
	const first = after(from.getTime());
	const due = after(from.getTime() + Math.min(EARLY_MS, (after(first) - first) / 4));
	return { due, periodMs: after(due) - due };
}

export interface Deadline {
	dueAt: Date;
	lateAt: Date;
}

/** When a job that was heard at `from` is next due, and from when it is late. */
export function deadlineAfter(expectation: Expectation, from: Date): Deadline {
	const { due, periodMs } = nextPeriod(expectation, from);
	const grace =
		expectation.graceSeconds ??
		Math.min(Math.max(periodMs / 2000, SHORTEST_GRACE_SECONDS), LONGEST_GRACE_SECONDS);
	return { dueAt: new Date(due), lateAt: new Date(due + grace * 1000) };
}

/** `deadlineAfter` for one instant, worked out once for all jobs that share an expectation. */
export function deadlinesAfter(from: Date): (expectation: Expectation) => Deadline {
	const known = new Map<string, Deadline>();
	return (expectation) =>
		known.getOrInsertComputed(JSON.stringify(expectation), () => deadlineAfter(expectation, from));
}
