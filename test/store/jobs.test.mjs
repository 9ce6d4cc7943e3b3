import { expect, test } from 'vitest';
import { afterDeclaring } from '../../lib/policy/job.ts';
import { failuresPerHour, listErrorGroups } from '../../lib/store/error-groups.ts';
import { listIncidents, muteIncident, watchdogLastHeard } from '../../lib/store/incidents.ts';
import { changeJobs, countJobs, listJobs, pauseJobs, resumeJobs } from '../../lib/store/jobs.ts';
import { searchLog } from '../../lib/store/log.ts';
import { useDatabase } from '../support/database.mjs';

const store = useDatabase();
const declare = (names, expectation) =>
	changeJobs(store.db, names, (job, clock) => afterDeclaring(job, expectation, clock));
const statuses = async (query) =>
	(await listJobs(store.db, { limit: 10, ...query })).map((job) => `${job.name} ${job.status}`);

test('jobs that are down are listed first, a page at a time', async () => {
	await declare(['a', 'b'], { cron: '0 0 1 1 *', zone: 'UTC', graceSeconds: 3600 });
	await declare(['z'], { everySeconds: 60 });
	await store.advance(100);
	expect(await statuses({ limit: 2 })).toEqual(['z never_heard', 'a waiting']);
	expect(await statuses({ offset: 2 })).toEqual(['b waiting']);
	expect(await statuses({ search: 'B' })).toEqual(['b waiting']);
	expect(await countJobs(store.db)).toEqual([
		{ status: 'never_heard', down: true, count: 1 },
		{ status: 'waiting', down: false, count: 2 },
	]);
});

test('a resumed job gets a whole period, and an unknown one is not created', async () => {
	await declare(['sync'], { everySeconds: 60 });
	await pauseJobs(store.db, ['sync', 'typo'], 'ada');
	await store.advance(1000);
	expect(await statuses()).toEqual(['sync paused']);
	await resumeJobs(store.db, ['sync', 'typo']);
	expect(await statuses()).toEqual(['sync waiting']);
	await store.advance(91);
	expect(await statuses()).toEqual(['sync never_heard']);
});

test('an empty store gives empty lists and a week of zeros', async () => {
	expect(await listErrorGroups(store.db, { limit: 5 })).toEqual([]);
	expect(await listIncidents(store.db, { limit: 5 })).toEqual([]);
	expect(await searchLog(store.db, { businessId: '1', level: 'warn' }, 5)).toEqual([]);
	expect(await muteIncident(store.db, 1, 60, 'ada')).toBe(false);
	expect(await watchdogLastHeard(store.db)).toBeNull();
	expect((await failuresPerHour(store.db)).map(({ count }) => count)).toEqual(Array(168).fill(0));
});
