import { DateTime } from 'luxon';
import { expect, test } from 'vitest';
import { deadlineAfter, readCron } from '../../lib/policy/schedule.ts';

const MINUTE = 60_000;
const due = (cron, zone, from) => deadlineAfter({ cron, zone }, new Date(from)).dueAt.toISOString();

/** The instants in four days around `day` at which the wall clock matches. */
function matches(zone, day, test) {
	const start = Date.parse(day) - 2 * 86_400_000;
	return Array.from({ length: 4 * 96 }, (_, at) =>
		DateTime.fromMillis(start + at * 15 * MINUTE, { zone }),
	).filter(test);
}

const CHANGES = [
	['Europe/Berlin', '2027-03-28'],
	['Europe/Berlin', '2027-10-31'],
	['America/New_York', '2027-03-14'],
	['America/New_York', '2027-11-07'],
	['Australia/Lord_Howe', '2027-04-04'],
];

test.each(CHANGES)('no run is late over the clock change in %s on %s', (zone, day) => {
	const once = (times) =>
		Map.groupBy(times, (time) => time.toFormat('D T'))
			.values()
			.map(([first]) => first)
			.toArray();
	// n8n runs a time that the change skips as soon as the gap ends.
	const nightly = Map.groupBy(
		matches(zone, day, ({ hour }) => hour >= 2),
		(time) => time.day,
	)
		.values()
		.map(([first]) => first)
		.toArray()
		.slice(1);
	const quarters = matches(zone, day, () => true);
	for (const [cron, runs] of [
		['0 2 * * *', nightly],
		['*/15 * * * *', quarters],
		['*/15 * * * *', once(quarters)],
	]) {
		for (const [at, next] of runs.slice(1).entries()) {
			for (const offset of [-2000, 3000]) {
				const { lateAt } = deadlineAfter(
					{ cron, zone, graceSeconds: 5 },
					new Date(runs[at] + offset),
				);
				expect(lateAt - next, `${cron} after ${runs[at]}`).toBeGreaterThan(3000);
				expect(lateAt - next, `${cron} after ${runs[at]}`).toBeLessThan(76 * MINUTE);
			}
		}
	}
});

test('a weekday job is next due on Monday', () => {
	expect(due('0 9 * * MON-FRI', 'Europe/Berlin', '2027-01-08T08:00:20Z')).toBe(
		'2027-01-11T08:00:00.000Z',
	);
});

test('a beat 2 s early counts for that run, and one 10 minutes early does not', () => {
	expect(due('0 2 * * *', 'UTC', '2027-01-05T01:59:58Z')).toBe('2027-01-06T02:00:00.000Z');
	expect(due('0 2 * * *', 'UTC', '2027-01-05T01:50:00Z')).toBe('2027-01-05T02:00:00.000Z');
});

test.each([
	[2, 10],
	[600, 300],
	[86_400, 3600],
])('a period of %i s has a grace of %i s', (everySeconds, grace) => {
	const { dueAt, lateAt } = deadlineAfter({ everySeconds }, new Date(0));
	expect([+dueAt, lateAt - dueAt]).toEqual([everySeconds * 1000, grace * 1000]);
});

test('a pasted cron expression is read, and a wrong one is refused', () => {
	expect(readCron(' "0  2 * * mon-fri"\n', 'Cron')).toBe('0 2 * * mon-fri');
	expect(readCron('@daily', 'Cron')).toBe('@daily');
	for (const wrong of ['', '0 2', '61 * * * *', '0 0 31 2 *', 'H * * * *', 'every day'])
		expect(() => readCron(wrong, 'Cron'), wrong).toThrow("'Cron' is not a usable cron expression");
});
