import type { ReplayRef } from '../core/idempotency/item-refs.ts';
import type { Key } from '../policy/key.ts';
import { lockKeys, openLetterSql } from './key-rows.ts';
import type { ClaimRequest } from './key-taking.ts';
import { checkedSql, givenSql, isSql } from './lookup.ts';
import { columns, type Session } from './session.ts';

// What Claim does for items that are replays of letters.

export interface ReplayedLetter {
	id: number;
	token: string;
	/** The letter's own key, where it has one. */
	keyId: string | null;
	scope: string | null;
	/** Whether its payload has been replaced, so that its key fields may have other values. */
	isCorrected: boolean;
}

/** The letters that are leased under the tokens in `refs`, by `id`. A forged or outdated reference finds none. */
export async function findReplayedLetters(
	db: Session,
	refs: ReplayRef[],
): Promise<Map<number, ReplayedLetter>> {
	if (refs.length === 0) return new Map();
	const rows = await db.query<ReplayedLetter>(
		`SELECT l.id::float8, g.token, CASE WHEN subject = key_id THEN key_id END AS "keyId", scope,
			original_payload IS NOT NULL AS "isCorrected"
		FROM ${givenSql('$1::bigint[]', '$2::uuid[]')} g (id, token)
		JOIN ${db.schema}.reliability_letters l ON ${isSql('l.id', 'g.id')} WHERE ${checkedSql('lease_token = g.token')}`,
		columns(
			refs,
			({ id }) => id,
			({ token }) => token,
		),
	);
	return new Map(rows.map((row) => [row.id, row]));
}

/** A replayed letter without a key takes the one it was claimed under, so that Confirm resolves it. */
export async function linkLettersToKeys(db: Session, requests: ClaimRequest[]): Promise<void> {
	if (requests.length === 0) return;
	await db.query(
		`UPDATE ${db.schema}.reliability_letters l SET subject = t.key, key_id = t.key, scope = t.scope
		FROM ${givenSql('$1::bigint[]', '$2::uuid[]', '$3::text[]')} t (id, key, scope)
		WHERE ${isSql('l.id', 't.id')} AND ${checkedSql('l.closed_at IS NULL')} AND l.subject IS DISTINCT FROM l.key_id
			AND ${openLetterSql(db.schema, 't.key')} IS NULL`,
		columns(
			requests,
			(r) => r.letterId,
			(r) => r.key.id,
			(r) => r.key.scope,
		),
	);
}

/**
 * Moves a letter whose key fields were corrected to the key of the new values, so that a delivery of
 * either ID is a duplicate. Returns false if another item has that key.
 */
export async function moveLetterToKey(
	tx: Session,
	letterId: number,
	from: string,
	to: Key,
): Promise<boolean> {
	const rows = await lockKeys(tx, [from, to.id]);
	const [old, existing] = [rows.get(from), rows.get(to.id)];
	if (existing?.letterId === letterId) return true;
	const isFree =
		!existing ||
		(existing.letterId === null &&
			(existing.pastRetention || (existing.state === 'released' && !existing.discarded)));
	if (!isFree || old?.letterId !== letterId || old.state === 'pending') return false;

	const keys = `${tx.schema}.reliability_keys`;
	if (existing) await tx.query(`DELETE FROM ${keys} WHERE id = $1`, [to.id]);
	const inserted = await tx.query(
		`INSERT INTO ${keys} (id, business_id, vendor_key, scope, state, in_doubt, safe_until, retention_seconds, expires_at, origin)
		SELECT $2, $3, coalesce(vendor_key, id), scope, state, in_doubt, safe_until, retention_seconds, expires_at, origin
		FROM ${keys} WHERE id = $1 ON CONFLICT DO NOTHING RETURNING 1`,
		[from, to.id, to.businessId],
	);
	if (inserted.length === 0) return false;
	await tx.query(
		`WITH moved AS (
			UPDATE ${tx.schema}.reliability_letters SET subject = $2, key_id = $2, business_id = coalesce($3, business_id) WHERE id = $4
		)
		UPDATE ${keys} SET state = 'released', in_doubt = false, discarded = true, vendor_key = NULL,
			expires_at = now() + make_interval(secs => retention_seconds)
		WHERE id = $1`,
		[from, to.id, to.businessId, letterId],
	);
	return true;
}
