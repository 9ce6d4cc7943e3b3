import type { FailureClass } from './known-messages.ts';
import type { LetterStatus } from './letter.ts';
import { Problem } from './problem.ts';

/**
 * `resolve` says that the work is done. `clear` says that an unknown outcome did not happen, and
 * `clearAndReplay` says so and asks for a replay.
 */
export type LetterAction =
	'replay' | 'clear' | 'clearAndReplay' | 'edit' | 'resolve' | 'discard' | 'delete';

export interface LetterFacts {
	id: number;
	status: LetterStatus;
	class: FailureClass;
	safe: boolean;
	hasPayload: boolean;
	requested: boolean;
	/** Whether some execution is working on the letter or its key now. */
	busy: boolean;
}

/** Whether an action is to be applied, has nothing left to do, or why it is refused. */
export function decideAction(
	action: LetterAction,
	letter: LetterFacts,
	byReplayer: boolean,
): 'apply' | 'done' | Problem {
	const name = `Letter ${letter.id}`;
	if (letter.status === 'resolved' || letter.status === 'discarded') {
		if (action === 'delete') return 'apply';
		if (action === (letter.status === 'resolved' ? 'resolve' : 'discard')) return 'done';
		return new Problem(
			`${name} is already ${letter.status}`,
			'A closed letter can only be read or deleted',
		);
	}
	const replays = action === 'replay' || action === 'clearAndReplay';
	if (letter.busy && !(byReplayer && (action === 'resolve' || action === 'discard'))) {
		if (replays) return 'done';
		return new Problem(`${name} is being replayed`, 'Try again when the replay has ended', {
			temporary: true,
		});
	}
	if (replays && !letter.hasPayload) {
		return new Problem(
			`${name} holds no item, because none could be recovered`,
			"Give it one with 'Edit Payload'",
		);
	}
	if (action === 'replay' && letter.class === 'unknown' && !letter.safe) {
		return new Problem(
			`${name} may already have gone through, so replaying it could repeat the work`,
			'Look it up at the destination. Then resolve it if it happened, or say that it did not happen and replay it.',
		);
	}
	if (action === 'clear' && letter.class !== 'unknown') return 'done';
	return replays && letter.requested ? 'done' : 'apply';
}

export function missingLetter(id: number): Problem {
	return new Problem(
		`There is no letter ${id}`,
		'Check the ID. Closed letters are kept for 30 days.',
	);
}
