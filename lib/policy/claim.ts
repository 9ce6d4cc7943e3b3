import { compareDestinations } from '../core/analyzer/destinations.ts';
import { fingerprintsConflict } from './key.ts';

export type KeyState = 'pending' | 'confirmed' | 'released' | 'uncertain';

/** A stored key, with its times already compared with the database's clock. */
export interface KeyFacts {
	state: KeyState;
	fingerprint: string | null;
	leaseOver: boolean;
	pastRetention: boolean;
	/** Whether repeating the work is still safe. */
	safe: boolean;
	/** Whether an earlier owner's attempt may have happened. */
	inDoubt: boolean;
	/** Whether a person has decided that the work will not be done. */
	discarded: boolean;
	manual: boolean;
	/** Null for a key that a release before 0.3.0 stored. */
	destinations: string[] | null;
	/** The key's open letter. */
	letterId: number | null;
	letterIsManual: boolean | null;
}

/** How a delivery's content compares with the payloads of its key's open letter. */
export interface ContentComparison {
	matchesLetter: boolean;
	/** It equals the first payload, which an edit or a later delivery has replaced. */
	isOutdated: boolean;
	letterIsEdited: boolean;
}

export interface Delivery {
	fingerprint?: string;
	/** The letter that it is a replay of. */
	letterId?: number;
	manual: boolean;
	destinations?: string[];
	content?: ContentComparison;
}

export type ClaimVerdict =
	/** With `isFresh`, nothing of the stored key applies to this delivery. */
	| { kind: 'new'; inDoubt: boolean; isFresh?: boolean }
	| { kind: 'duplicate'; reason?: 'discarded' | 'corrected' }
	| { kind: 'conflict' }
	| { kind: 'doubt' }
	/** An editor run may have done the work that this production delivery asks for. */
	| { kind: 'editor_doubt' }
	/** An editor run is doing the work now, and would leave no production letter if it failed. */
	| { kind: 'editor_running' }
	/** An editor run would replace or resolve a production item with other content or another destination. */
	| { kind: 'production_item' };

const FRESH: ClaimVerdict = { kind: 'new', inDoubt: false, isFresh: true };

function decideOnEditorKey(key: KeyFacts, item: Delivery): ClaimVerdict | undefined {
	const match = compareDestinations(key.destinations, item.destinations ?? null);
	const isRunning = key.state === 'pending' && !key.leaseOver;
	const madeNoCall = key.destinations?.length === 0 && key.state !== 'confirmed' && !isRunning;
	if (match === 'different' || madeNoCall) return FRESH;
	if (item.manual) return undefined;
	if (key.state === 'released') return FRESH;
	if (match === 'unknown') return { kind: 'editor_doubt' };
	if (isRunning) return { kind: 'editor_running' };
	return key.state === 'confirmed' || key.safe ? undefined : { kind: 'editor_doubt' };
}

function divertsProductionItem({ destinations }: KeyFacts, item: Delivery): boolean {
	const isCovered = destinations?.every((each) => item.destinations?.includes(each)) ?? true;
	return !isCovered || item.content?.matchesLetter === false;
}

/** What becomes of an item whose key is already stored. */
export function decideClaim(key: KeyFacts, item: Delivery): ClaimVerdict {
	const hasLetter = key.letterId !== null;
	if (key.pastRetention && !hasLetter) return FRESH;
	const ownReplay = hasLetter && item.letterId === key.letterId;
	const isEditorKey = key.manual && key.letterIsManual !== false;
	const editorVerdict = isEditorKey && !ownReplay ? decideOnEditorKey(key, item) : undefined;
	if (editorVerdict) return editorVerdict;

	const isReleased = key.state === 'released';
	const mayHaveHappened = key.state === 'uncertain' || (key.state === 'pending' && key.leaseOver);
	const isDiscarded = key.discarded && !hasLetter && (isReleased || key.state === 'uncertain');
	if (isReleased && !hasLetter && !isDiscarded) return { kind: 'new', inDoubt: false };

	// A person may have edited the letter's payload, so its replay is not compared.
	if (!ownReplay && !item.content?.matchesLetter) {
		if (item.content?.isOutdated) return { kind: 'duplicate', reason: 'corrected' };
		const overridesEdit = item.content?.letterIsEdited && !item.manual;
		if (overridesEdit || fingerprintsConflict(key.fingerprint, item.fingerprint))
			return { kind: 'conflict' };
	}
	if (isDiscarded) return { kind: 'duplicate', reason: 'discarded' };
	if (!isReleased && !mayHaveHappened) return { kind: 'duplicate' };
	if (mayHaveHappened && !key.safe) return { kind: 'doubt' };
	if (item.manual && !isEditorKey && divertsProductionItem(key, item))
		return { kind: 'production_item' };
	return { kind: 'new', inDoubt: mayHaveHappened };
}
