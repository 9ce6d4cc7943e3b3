import { validInstant } from '../../../lib/policy/failure.ts';
import { Problem } from '../../../lib/policy/problem.ts';
import { counted } from '../../../lib/policy/wording.ts';
import {
	MAX_LETTERS_PER_ACTION,
	actOnLetters,
	lettersFor,
} from '../../../lib/store/letter-actions.ts';
import { databaseTime, replayProgress, unchangedSince } from '../../../lib/store/letter-batches.ts';
import { letterGroups, type LetterGroup } from '../../../lib/store/letter-groups.ts';
import { listLetters, type LetterFilter } from '../../../lib/store/letters.ts';
import { listeningQueues } from '../../../lib/store/listeners.ts';
import type { Database } from '../../../lib/store/database.ts';
import { VIEWS, readSelection, tally, within } from '../selection.ts';
import { Refusal, receiptOf, type Action, type Fields, type Page, type Visit } from '../visit.ts';
import { OUTCOMES, requireNote } from './letter.ts';

const readAction = (query: Fields) =>
	query.choice('do', ['replay', 'clearAndReplay', 'resolve', 'discard'] as const) ?? 'replay';

/** The index of groups knows no business ID, so each letter that has one counts as a group. */
async function pendingGroups(db: Database, filter: LetterFilter): Promise<LetterGroup[]> {
	if (!filter.businessId) return await letterGroups(db, ['pending']);
	const page = { limit: MAX_LETTERS_PER_ACTION, content: 'none' } as const;
	const letters = await listLetters(db, { ...filter, statuses: ['pending'] }, page);
	return letters.map((letter) => ({
		...letter,
		unscheduled: letter.nextTryAt === null,
		count: 1,
		more: false,
		firstId: letter.id,
		lastId: letter.id,
		oldestAt: letter.createdAt,
	}));
}

/** Counts the letters that an action would change, and asks. */
export async function confirmPage({ db, query }: Visit): Promise<Page> {
	const action = readAction(query);
	const { fields, filter } = readSelection(query);
	const [asOf, pending, listening] = await Promise.all([
		databaseTime(db),
		pendingGroups(db, filter),
		listeningQueues(db),
	]);
	const groups = within(pending, filter);
	// The bounds spare Postgres a walk through the closed letters on either side.
	const afterId = groups.reduce((least, { firstId }) => Math.min(least, firstId - 1), 2 ** 53);
	const beforeId = groups.reduce((most, { lastId }) => Math.max(most, lastId + 1), 0);
	const ids = await lettersFor(db, action, { ...filter, afterId, beforeId }, Infinity);
	return {
		view: 'confirm',
		title: 'Confirm',
		section: 'letters',
		data: {
			action,
			fields,
			viewLabel: VIEWS[fields.view].label,
			asOf,
			count: ids.length,
			firstId: ids[0],
			lastId: ids.at(-1),
			capped: ids.length === MAX_LETTERS_PER_ACTION,
			pending: tally(groups),
			unknown: tally(groups, { classes: ['unknown'] }),
			unheard: [...new Set(groups.map(({ queue }) => queue)).difference(listening)],
		},
	};
}

/** Acts on the letters that were counted, and on none that has arrived or changed since. */
export const actOnFilter: Action = async ({ db, query, user }, form) => {
	const action = readAction(query);
	if (action === 'discard') requireNote(form);
	const asOf = form.text('asOf');
	if (!asOf || !validInstant(asOf)) throw new Problem('The form is incomplete', 'Try again');
	const confirmed = form.id('count', 'count');
	const bounds = { afterId: form.id('first', 'first') - 1, beforeId: form.id('last', 'last') + 1 };
	const eligible = await lettersFor(
		db,
		action,
		{ ...readSelection(query).filter, ...bounds },
		Infinity,
	);
	const ids = (await unchangedSince(db, eligible, asOf)).slice(0, confirmed);

	const note = form.text('note', 2000);
	const verdicts = await actOnLetters(
		db,
		action,
		ids.map((id) => ({ id, by: user, note })),
	);
	const applied = ids.filter((_, at) => verdicts[at] === 'apply');
	if (applied.length === 0) {
		throw new Problem('Those letters changed after they were counted', 'Check the new count');
	}
	const left = confirmed - applied.length;
	return {
		outcome:
			OUTCOMES[action](counted(applied.length, 'letter')) +
			(left > 0 ? ` Left out ${counted(left, 'letter')} that changed after the count.` : ''),
		letters: action === 'replay' || action === 'clearAndReplay' ? applied : undefined,
	};
};

export async function progressPage(visit: Visit): Promise<Page> {
	const { db } = visit;
	const receipt = await receiptOf(visit);
	if (!receipt?.letters) throw new Refusal(404, 'There is no such replay', 'Check the link');
	const [rows, listening] = await Promise.all([
		replayProgress(db, receipt.letters),
		listeningQueues(db),
	]);
	const stages = { resolved: 0, failed: 0, discarded: 0, running: 0, queued: 0 };
	for (const { stage, count } of rows) stages[stage] += count;
	const queued = new Set(rows.filter(({ stage }) => stage === 'queued').map(({ queue }) => queue));
	const left = stages.queued + stages.running;
	return {
		view: 'progress',
		title: left > 0 ? `Replaying: ${counted(left, 'letter')} to go` : 'The replay has finished',
		section: 'letters',
		live: left > 0,
		data: {
			receipt,
			stages,
			left,
			total: receipt.letters.length,
			unheard: [...queued.difference(listening)],
		},
	};
}
