import { FAILURE_CLASSES } from '../../../lib/policy/failure.ts';
import { letterGroups, newestIn, type LetterGroup } from '../../../lib/store/letter-groups.ts';
import { listLetters } from '../../../lib/store/letters.ts';
import { listeningQueues } from '../../../lib/store/listeners.ts';
import { OPEN, VIEWS, oldest, readSelection, tally, within } from '../selection.ts';
import { pageBefore, type Page, type Visit } from '../visit.ts';

const MAX_CAUSES = 8;

function causesOf(groups: LetterGroup[]) {
	return [...Map.groupBy(groups, (group) => `${group.class} ${group.reason}`).values()]
		.map((alike) => {
			const { class: kind, reason, message } = alike.toSorted((a, b) => b.lastId - a.lastId)[0]!;
			return { class: kind, reason, message, tally: tally(alike), oldestAt: oldest(alike) };
		})
		.sort((a, b) => b.tally.count - a.tally.count);
}

export async function lettersPage({ db, query }: Visit): Promise<Page> {
	const { fields, filter } = readSelection(query);
	const [groups, listening] = await Promise.all([
		letterGroups(db, [...new Set([...OPEN, ...filter.statuses])]),
		listeningQueues(db),
	]);
	const shown = within(groups, filter);
	const { rows: letters, ...paging } = await pageBefore(query, async (limit, beforeId) =>
		listLetters(
			db,
			fields.search ? { ...filter, beforeId } : { ids: await newestIn(db, shown, limit, beforeId) },
			{ limit, newestFirst: true, content: 'none' },
		),
	);
	const sources = fields.search ? letters : shown;
	const pending = sources.filter(({ status }) => status === 'pending');
	const causes = fields.search ? [] : causesOf(shown);
	const queuesOf = (rows: Array<{ queue: string }>) => new Set(rows.map(({ queue }) => queue));

	return {
		view: 'letters',
		title: fields.queue ? `Letters in ${fields.queue}` : 'Letters',
		section: 'letters',
		data: {
			fields,
			letters,
			tabs: Object.entries(VIEWS).map(([view, { label, ...ofView }]) => ({
				view,
				label,
				// Closed letters are counted only while they are looked at.
				tally:
					!fields.search &&
					(view === fields.view || new Set(ofView.statuses).isSubsetOf(new Set(OPEN)))
						? tally(groups, { ...filter, waitingForPerson: undefined, ...ofView })
						: undefined,
			})),
			total: fields.search ? { count: letters.length, more: paging.older !== false } : tally(shown),
			causes: causes.slice(0, MAX_CAUSES),
			moreCauses: causes.length - MAX_CAUSES,
			queues: [
				...queuesOf(groups)
					.union(listening)
					.union(new Set([fields.queue ?? []].flat())),
			].sort(),
			classes: FAILURE_CLASSES,
			unheard: [...queuesOf(pending).difference(listening)],
			actionable: pending.length > 0,
			letterId: /^#?\d{1,15}$/.test(fields.search ?? '') && fields.search!.replace('#', ''),
			...paging,
		},
	};
}
