import { openLetterSql } from './key-rows.ts';
import type { Session } from './session.ts';

/** Deletes up to `limit` rows that match, skipping any in use. Returns how many. */
export async function pruneRows(
	db: Session,
	table: string,
	condition: string,
	limit: number,
): Promise<number> {
	const [row] = await db.query<{ count: number }>(
		`WITH gone AS (
			DELETE FROM ${db.schema}.${table} WHERE ctid = ANY(ARRAY(
				SELECT ctid FROM ${db.schema}.${table} WHERE ${condition} LIMIT $1 FOR UPDATE SKIP LOCKED
			)) RETURNING 1
		) SELECT count(*)::int FROM gone`,
		[limit],
	);
	return row!.count;
}

/** A key with an open letter is put off by a day instead, so that it does not hold up the others. */
export async function pruneKeys(db: Session, limit: number): Promise<number> {
	const [row] = await db.query<{ count: number }>(
		`WITH old AS (
			SELECT id, state <> 'confirmed' AND ${openLetterSql(db.schema)} IS NOT NULL AS kept
			FROM ${db.schema}.reliability_keys k WHERE expires_at <= now()
			ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED
		), gone AS (
			DELETE FROM ${db.schema}.reliability_keys WHERE id = ANY(ARRAY(SELECT id FROM old WHERE NOT kept))
		), put_off AS (
			UPDATE ${db.schema}.reliability_keys SET expires_at = now() + interval '1 day'
			WHERE id = ANY(ARRAY(SELECT id FROM old WHERE kept))
		) SELECT count(*)::int FROM old`,
		[limit],
	);
	return row!.count;
}
