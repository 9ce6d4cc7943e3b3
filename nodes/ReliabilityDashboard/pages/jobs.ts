import { readName } from '../../../lib/policy/input.ts';
import { listJobs, pauseJobs, resumeJobs } from '../../../lib/store/jobs.ts';
import { watchdogState } from '../monitors.ts';
import { pageOf, type Action, type Page, type Visit } from '../visit.ts';

export async function jobsPage({ db, query }: Visit): Promise<Page> {
	const search = query.text('search');
	const [paging, watchdog] = await Promise.all([
		pageOf(query, (page) => listJobs(db, { ...page, search })),
		watchdogState(db),
	]);
	return { view: 'jobs', title: 'Jobs', section: 'jobs', data: { ...paging, search, watchdog } };
}

export const pauseJob: Action = async ({ db, user }, form) => {
	const name = readName(form.get('name'), 'Job');
	await pauseJobs(db, [name], user);
	return { outcome: `Paused the watch on ${name}.` };
};

export const resumeJob: Action = async ({ db }, form) => {
	const name = readName(form.get('name'), 'Job');
	await resumeJobs(db, [name]);
	return { outcome: `Resumed the watch on ${name}.` };
};
