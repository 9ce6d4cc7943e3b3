import { readEditedPayload } from '../../../lib/policy/edited-payload.ts';
import { missingLetter, type LetterAction } from '../../../lib/policy/letter-action.ts';
import { Problem } from '../../../lib/policy/problem.ts';
import { actOnLetters } from '../../../lib/store/letter-actions.ts';
import { listLetters, type Letter } from '../../../lib/store/letters.ts';
import { hasConsumer } from '../../../lib/store/listeners.ts';
import { Refusal, type Action, type Fields, type Page, type Visit } from '../visit.ts';

/** A browser's text box stalls on more, so the rest of a larger payload is in the download. */
const SHOWN_CHARACTERS = 200_000;

function shown(payload: Letter['payload']) {
	if (payload === null) return undefined;
	// Indenting multiplies the size of a deeply nested payload, so the plain size is checked first.
	const plain = JSON.stringify(payload);
	const indented = plain.length > SHOWN_CHARACTERS ? plain : JSON.stringify(payload, null, 2);
	const text = indented.length > SHOWN_CHARACTERS ? plain : indented;
	return { text: text.slice(0, SHOWN_CHARACTERS), whole: text.length <= SHOWN_CHARACTERS };
}

export async function letterPage({ db, query }: Visit): Promise<Page> {
	const id = query.id('id', 'Letter');
	const [[letter], listening] = await Promise.all([
		listLetters(db, { ids: [id] }, { limit: 1, content: 'payload' }),
		hasConsumer(db, id),
	]);
	if (!letter) {
		const { message, advice } = missingLetter(id);
		throw new Refusal(404, message, advice);
	}
	const replaying = letter.status === 'in_progress' || (letter.replayRequested && listening);
	return {
		view: 'letter',
		title: letter.businessId ? `${letter.businessId}, letter ${id}` : `Letter ${id}`,
		section: 'letters',
		live: replaying,
		data: {
			letter,
			listening,
			replaying,
			payload: shown(letter.payload),
			original: shown(letter.originalPayload),
			events: [...letter.history, ...letter.actions]
				.sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
				.reverse(),
		},
	};
}

/** "It did not happen" is about the attempt that the person saw, and must not clear a later one. */
async function unchangedLetter({ db }: Visit, form: Fields): Promise<number> {
	const id = form.id('id', 'Letter');
	const [letter] = await listLetters(db, { ids: [id] }, { limit: 1, content: 'none' });
	if (!letter) throw missingLetter(id);
	if (form.get('seen') === letter.updatedAt.toISOString()) return id;
	throw new Problem(
		`Letter ${id} changed after you opened it, so nothing was done`,
		'Check how it stands now',
	);
}

async function apply(
	visit: Visit,
	form: Fields,
	action: LetterAction,
	id: number,
	payload?: string,
) {
	const request = { id, payload, by: visit.user, note: form.text('note', 2000) };
	const [verdict] = await actOnLetters(visit.db, action, [request]);
	if (verdict instanceof Problem) throw verdict;
}

/** `letters` is such as "letter 7" or "12 letters". */
export const OUTCOMES = {
	replay: (letters: string) => `Asked for a replay of ${letters}.`,
	clear: (letters: string) => `Recorded that ${letters} did not happen.`,
	clearAndReplay: (letters: string) =>
		`Recorded that ${letters} did not happen, and asked for a replay.`,
	resolve: (letters: string) => `Marked ${letters} as resolved.`,
	discard: (letters: string) => `Discarded ${letters}.`,
};

export function actOnLetter(action: keyof typeof OUTCOMES): Action {
	return async (visit, form) => {
		if (action === 'discard') requireNote(form);
		const id = await unchangedLetter(visit, form);
		await apply(visit, form, action, id);
		return { outcome: OUTCOMES[action](`letter ${id}`) };
	};
}

export function requireNote(form: Fields): void {
	if (form.text('note')) return;
	throw new Problem('Discarding needs a note', 'Say why the work will not be done');
}

export function editLetter({ replay }: { replay: boolean }): Action {
	return async (visit, form) => {
		const payload = readEditedPayload(form.get('payload') ?? '');
		const id = await unchangedLetter(visit, form);
		await apply(visit, form, 'edit', id, payload);
		if (!replay) return { outcome: `Edited letter ${id}.` };
		await apply(visit, form, 'replay', id).catch((fault: unknown) => {
			if (!(fault instanceof Problem)) throw fault;
			throw new Problem(`The edit is saved, but not replayed. ${fault.message}`, fault.advice);
		});
		return { outcome: `Edited letter ${id} and asked for a replay.` };
	};
}
