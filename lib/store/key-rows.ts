import type { KeyFacts } from '../policy/claim.ts';
import type { Origin } from '../policy/origin.ts';
import { checkedSql } from './lookup.ts';
import { ITEM_BYTES, type Session } from './session.ts';

export interface KeyRow extends KeyFacts {
	id: string;
	scope: string;
	token: string | null;
	businessId: string | null;
	safeUntil: Date | null;
	/** How much of `safeUntil` is left by the database's clock. */
	safeSeconds: number | null;
	vendorKey: string | null;
	workflowId: string | null;
	workflowName: string | null;
	letterBytes: number | null;
	letterIsCorrected: boolean | null;
	/** Whether its owner reported a failure, as opposed to falling silent. */
	reported: boolean;
	/** The size of the item that it holds, if it holds one. */
	bytes: number | null;
	destinationId: string | null;
	result: string | null;
}

/** SQL for the ID of the open letter of a key, which is `k` unless another is named. */
export const openLetterSql = (schema: string, key = 'k.id') =>
	`(SELECT id::float8 FROM ${schema}.reliability_letters WHERE subject = ${key} AND closed_at IS NULL)`;

export async function readKeys(db: Session, ids: string[]): Promise<Map<string, KeyRow>> {
	if (ids.length === 0) return new Map();
	const rows = await db.query<KeyRow>(
		`SELECT id, scope, state, token, fingerprint, reported, result, discarded, in_doubt AS "inDoubt",
			business_id AS "businessId", destination_id AS "destinationId", safe_until AS "safeUntil",
			${ITEM_BYTES} AS bytes, (origin -> 'manual')::boolean AS manual,
			(lease_until <= now()) IS TRUE AS "leaseOver", (expires_at <= now()) IS TRUE AS "pastRetention",
			(safe_until > now()) IS TRUE AS safe,
			extract(epoch FROM safe_until - now())::float8 AS "safeSeconds", vendor_key AS "vendorKey",
			origin ->> 'workflowId' AS "workflowId", origin ->> 'workflowName' AS "workflowName",
			origin -> 'destinations' AS destinations, l.*
		FROM ${db.schema}.reliability_keys k LEFT JOIN LATERAL (
			SELECT id::float8 AS "letterId", manual AS "letterIsManual", original_payload IS NOT NULL AS "letterIsCorrected",
				octet_length(payload) + coalesce(octet_length(original_payload), 0) AS "letterBytes"
			FROM ${db.schema}.reliability_letters WHERE k.state <> 'confirmed' AND subject = k.id AND closed_at IS NULL LIMIT 1
		) l ON true WHERE id = ANY($1::uuid[])`,
		[ids],
	);
	return new Map(rows.map((row) => [row.id, row]));
}

/**
 * Locks keys in order, always before any letter. They are read in a second statement, whose snapshot
 * includes the letters written by whoever held the lock.
 */
export async function lockKeys(tx: Session, ids: string[]): Promise<Map<string, KeyRow>> {
	if (ids.length === 0) return new Map();
	const locked = await tx.query<{ id: string }>(
		`SELECT id FROM ${tx.schema}.reliability_keys WHERE id = ANY($1::uuid[]) ORDER BY id FOR UPDATE`,
		[ids],
	);
	return await readKeys(
		tx,
		locked.map(({ id }) => id),
	);
}

export interface OpenClaim {
	id: string;
	token: string;
	origin: Origin;
}

const claimsSql = (schema: string) => `SELECT id, token, origin FROM ${schema}.reliability_keys`;

/** Those of the keys that are pending. */
export async function openClaims(db: Session, ids: string[]): Promise<OpenClaim[]> {
	if (ids.length === 0) return [];
	const pending = checkedSql(`state = 'pending'`);
	return await db.query(`${claimsSql(db.schema)} WHERE id = ANY($1::uuid[]) AND ${pending}`, [ids]);
}

export async function expiredClaims(db: Session, limit: number): Promise<OpenClaim[]> {
	return await db.query(
		`${claimsSql(db.schema)} WHERE state = 'pending' AND lease_until <= now() ORDER BY lease_until LIMIT $1`,
		[limit],
	);
}
