import { listCircuits } from '../../../lib/store/circuits.ts';
import { failuresPerHour, listErrorGroups } from '../../../lib/store/error-groups.ts';
import { findQueuesWithoutConsumer } from '../../../lib/store/findings.ts';
import { listIncidents } from '../../../lib/store/incidents.ts';
import { listJobs } from '../../../lib/store/jobs.ts';
import { letterArrivals } from '../../../lib/store/letter-arrivals.ts';
import { letterGroups } from '../../../lib/store/letter-groups.ts';
import { listeningQueues } from '../../../lib/store/listeners.ts';
import { listReceipts } from '../../../lib/store/receipts.ts';
import { needsOf } from '../needs.ts';
import { jobTotals, watchdogState } from '../monitors.ts';
import { plots, plotsOfHours } from '../plot.ts';
import { OPEN, VIEWS, oldest, tally } from '../selection.ts';
import type { Page, Visit } from '../visit.ts';

const ROWS = 5;
const MAX_QUEUES = 50;

export async function overviewPage({ db }: Visit): Promise<Page> {
	const [groups, arrivals, listening, circuits, jobs, jobCounts] = await Promise.all([
		letterGroups(db, OPEN),
		letterArrivals(db),
		listeningQueues(db),
		listCircuits(db, 1000),
		listJobs(db, { limit: ROWS }),
		jobTotals(db),
	]);
	const [errors, failures, incidents, watchdog, receipts] = await Promise.all([
		listErrorGroups(db, { limit: 100 }),
		failuresPerHour(db),
		listIncidents(db, { limit: 1000 }),
		watchdogState(db),
		listReceipts(db, { limit: ROWS }),
	]);

	// A trigger can listen on a queue and still not replay the letters of another workflow or scope.
	for (const { queue } of await findQueuesWithoutConsumer(db)) listening.delete(queue);

	const open = Map.groupBy(groups, ({ queue }) => queue);
	const arrived = Map.groupBy(arrivals, ({ queue }) => queue);
	const queues = [...listening.union(open).union(arrived)]
		.sort()
		.map((name) => ({
			name,
			waiting: tally(open.get(name) ?? [], VIEWS.waiting),
			retrying: tally(open.get(name) ?? [], VIEWS.retrying),
			oldestAt: oldest(open.get(name) ?? []),
			listening: listening.has(name),
			day: plots(arrived.get(name) ?? []).day,
		}))
		.sort((a, b) => b.waiting.count - a.waiting.count || b.retrying.count - a.retrying.count);

	return {
		view: 'overview',
		title: 'Overview',
		section: 'overview',
		data: {
			needs: needsOf({ groups, listening, circuits, jobs, jobCounts, errors, incidents, watchdog }),
			queues: queues.slice(0, MAX_QUEUES),
			moreQueues: queues.length - MAX_QUEUES,
			retrying: tally(groups, VIEWS.retrying),
			arrivals: plots(arrivals),
			estimated: arrivals.some(({ estimated }) => estimated),
			failures: plotsOfHours(failures),
			circuits: circuits.slice(0, ROWS),
			errors: errors.slice(0, ROWS),
			jobs,
			watchdog,
			receipts,
		},
	};
}
