import type { KeyState } from '../policy/claim.ts';
import type { Origin } from '../policy/origin.ts';
import type { Database } from './database.ts';
import { lockKeys, openLetterSql } from './key-rows.ts';
import { checkedSql, givenSql, isSql } from './lookup.ts';
import { parsedSql } from './parsed.ts';
import { columns, type Session } from './session.ts';

export interface KeyRecord {
	key: string;
	scope: string;
	state: KeyState;
	businessId: string | null;
	destinationId: string | null;
	result: unknown;
	letterId: number | null;
	claimedAt: Date;
	settledAt: Date | null;
	leaseUntil: Date | null;
	expiresAt: Date | null;
	executionUrl: Origin['executionUrl'] | null;
}

async function select(db: Session, condition: string, values: unknown[]): Promise<KeyRecord[]> {
	return await db.query(
		`SELECT id AS key, scope, state, business_id AS "businessId", destination_id AS "destinationId",
			${parsedSql('result')} AS result,
			${openLetterSql(db.schema)} AS "letterId", claimed_at AS "claimedAt", settled_at AS "settledAt",
			lease_until AS "leaseUntil", expires_at AS "expiresAt", origin ->> 'executionUrl' AS "executionUrl"
		FROM ${db.schema}.reliability_keys k
		WHERE (expires_at IS NULL OR expires_at > now() OR ${openLetterSql(db.schema)} IS NOT NULL) AND ${condition}`,
		values,
	);
}

export async function getKeys(db: Session, ids: string[]): Promise<Map<string, KeyRecord>> {
	const records = await select(db, 'id = ANY($1::uuid[])', [ids]);
	return new Map(records.map((record) => [record.key, record]));
}

/** A scope's keys, newest first. */
export async function listKeys(
	db: Session,
	scope: string,
	state: KeyState | undefined,
	limit: number,
): Promise<KeyRecord[]> {
	const condition =
		'scope = $1 AND ($2::text IS NULL OR state = $2) ORDER BY claimed_at DESC LIMIT $3';
	return await select(db, condition, [scope, state, limit]);
}

/** Lengthens the leases that their owners still hold, and returns when each ends. */
export async function extendLeases(
	db: Session,
	leases: Array<{ id: string; token?: string; seconds: number }>,
): Promise<Map<string, Date>> {
	const rows = await db.query<{ id: string; until: Date }>(
		`WITH locked AS (
			SELECT g.id, g.seconds FROM ${givenSql('$1::uuid[]', '$2::uuid[]', '$3::float8[]')} g (id, token, seconds)
			JOIN ${db.schema}.reliability_keys k ON ${isSql('k.id', 'g.id')}
			WHERE ${checkedSql(`k.state = 'pending' AND k.token = coalesce(g.token, k.token)`)}
			ORDER BY g.id FOR UPDATE OF k
		)
		UPDATE ${db.schema}.reliability_keys k
		SET lease_until = greatest(lease_until, now() + make_interval(secs => locked.seconds))
		FROM locked WHERE ${isSql('k.id', 'locked.id')} RETURNING k.id, lease_until AS until`,
		columns(
			leases,
			(l) => l.id,
			(l) => l.token,
			(l) => l.seconds,
		),
	);
	return new Map(rows.map(({ id, until }) => [id, until]));
}

export type Deletion = 'deleted' | 'missing' | 'pending' | 'lettered';

/** Forgets keys. One that holds the only copy of an item, or guards an open letter, is kept. */
export async function deleteKeys(db: Database, ids: string[]): Promise<Deletion[]> {
	return await db.transaction(async (tx) => {
		const rows = await lockKeys(tx, ids);
		const outcomes = ids.map((id): Deletion => {
			const row = rows.get(id);
			if (!row) return 'missing';
			if (row.state === 'pending' && !row.manual) return 'pending';
			return row.letterId === null ? 'deleted' : 'lettered';
		});
		const deleted = ids.filter((_, at) => outcomes[at] === 'deleted');
		if (deleted.length > 0)
			await tx.query(`DELETE FROM ${tx.schema}.reliability_keys WHERE id = ANY($1::uuid[])`, [
				deleted,
			]);
		return outcomes;
	});
}

/** The IDs of the keys whose destinations were sent one of `vendorKeys`, by that vendor key. */
export async function findKeyIds(db: Session, vendorKeys: string[]): Promise<Map<string, string>> {
	const rows = await db.query<{ id: string; vendorKey: string }>(
		`SELECT id, vendor_key AS "vendorKey" FROM ${db.schema}.reliability_keys WHERE vendor_key = ANY($1::uuid[])`,
		[vendorKeys],
	);
	return new Map(rows.map(({ id, vendorKey }) => [vendorKey, id]));
}

/** Deletes the keys that a run of Skip Duplicates stored, although it reported an error and sent nothing on. */
export async function deleteKeysOfToken(db: Session, ids: string[], token: string): Promise<void> {
	await db.query(
		`DELETE FROM ${db.schema}.reliability_keys WHERE id = ANY($1::uuid[]) AND token = $2`,
		[ids, token],
	);
}

/** Updates where an editor run's calls went. A node can be edited between Claim's step and Confirm's. */
export async function setDestinations(
	db: Session,
	ids: string[],
	token: string,
	destinations: string[],
): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_keys SET origin = origin || $3::jsonb WHERE id = ANY($1::uuid[]) AND token = $2`,
		[ids, token, { destinations }],
	);
}
