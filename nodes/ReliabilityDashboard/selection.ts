import { FAILURE_CLASSES } from '../../lib/policy/failure.ts';
import { LETTER_STATUSES } from '../../lib/policy/letter.ts';
import type { LetterGroup } from '../../lib/store/letter-groups.ts';
import type { LetterFilter } from '../../lib/store/letters.ts';
import type { Fields } from './visit.ts';
import type { Tally } from './words.ts';

export const OPEN = ['pending', 'in_progress'] as const;

type View = { label: string } & Required<Pick<LetterFilter, 'statuses'>> & LetterFilter;

export const VIEWS = {
	open: { label: 'Open', statuses: [...OPEN] },
	waiting: { label: 'Needs a person', statuses: ['pending'], waitingForPerson: true },
	retrying: { label: 'Retrying', statuses: [...OPEN], waitingForPerson: false },
	resolved: { label: 'Resolved', statuses: ['resolved'] },
	discarded: { label: 'Discarded', statuses: ['discarded'] },
	all: { label: 'All', statuses: [...LETTER_STATUSES] },
} satisfies Record<string, View>;

/** The letters that an address means: as the fields of a link, and as a filter. */
export function readSelection(query: Fields) {
	const search = query.text('search');
	// Someone who looks for one order wants it whatever has become of it.
	const view =
		query.choice('view', Object.keys(VIEWS) as Array<keyof typeof VIEWS>) ??
		(search ? 'all' : 'open');
	const fields = {
		view,
		queue: query.name('queue'),
		class: query.choice('class', FAILURE_CLASSES),
		reason: query.text('reason'),
		search,
	};
	const { label, ...ofView }: View = VIEWS[view];
	const filter = {
		...ofView,
		queue: fields.queue,
		classes: fields.class && [fields.class],
		reason: fields.reason,
		businessId: search,
	};
	return { fields, filter };
}

/** The groups that lie under a filter. A business ID plays no part. */
export function within(groups: LetterGroup[], filter: LetterFilter): LetterGroup[] {
	const is = <T>(wanted: T | undefined, value: T) => wanted === undefined || wanted === value;
	return groups.filter(
		(group) =>
			(filter.statuses?.includes(group.status) ?? true) &&
			(filter.classes?.includes(group.class) ?? true) &&
			is(filter.queue, group.queue) &&
			is(filter.reason, group.reason) &&
			is(filter.waitingForPerson, group.status === 'pending' && group.unscheduled),
	);
}

export function tally(groups: LetterGroup[], filter: LetterFilter = {}): Tally {
	const chosen = within(groups, filter);
	return {
		count: chosen.reduce((total, { count }) => total + count, 0),
		more: chosen.some(({ more }) => more),
	};
}

export function oldest(groups: LetterGroup[]): Date | undefined {
	return groups.toSorted((a, b) => a.firstId - b.firstId)[0]?.oldestAt;
}
