import type { KeyState } from '../../policy/claim.ts';
import { isUuid } from '../../policy/identifier.ts';
import { isObject, type JsonObject } from '../../policy/json.ts';

// Claims and replays are marked in the item's JSON, so that they also reach another workflow.

/** An item's `idempotency` field. Only the claim's owner has a `token`. */
export interface ClaimRef {
	/** The key to send to the destination. */
	key: string;
	/** The stored key's ID, where a corrected item got a new `key`. */
	keyId?: string;
	scope: string;
	state: KeyState;
	token?: string;
	leaseUntil?: string;
	/** Until when all of the claim's work is safe to repeat. */
	safeUntil?: string;
	letterId?: number;
}

/** The `deadLetter` field of a replayed item. Any sender can write one, so only the database can vouch for it. */
export interface ReplayRef {
	id: number;
	queue: string;
	token: string;
	try: number;
	key?: string;
	scope?: string;
}

export function getClaimRef({ json }: { json: JsonObject }): ClaimRef | undefined {
	const ref = json.idempotency;
	if (!isObject(ref) || !isUuid(ref.key)) return undefined;
	const isValid =
		typeof ref.scope === 'string' &&
		typeof ref.state === 'string' &&
		(ref.token === undefined || isUuid(ref.token)) &&
		(ref.keyId === undefined || isUuid(ref.keyId));
	return isValid ? (ref as unknown as ClaimRef) : undefined;
}

export const getKeyId = ({ key, keyId }: Pick<ClaimRef, 'key' | 'keyId'>) => keyId ?? key;

export function isReplayRef(ref: unknown): ref is ReplayRef {
	return (
		isObject(ref) &&
		Number.isSafeInteger(ref.id) &&
		isUuid(ref.token) &&
		(ref.key === undefined || isUuid(ref.key))
	);
}
