import { afterAttempt, type Failure } from '../policy/failure.ts';
import type { Database } from './database.ts';
import { expiredClaims, type OpenClaim } from './key-rows.ts';
import { checkedSql } from './lookup.ts';
import { fileReports, type Report } from './reports.ts';

const SILENCE = {
	silence: {
		reason: 'not_settled',
		message: 'The execution ended without confirming this item or reporting a failure',
	},
	lease: {
		reason: 'lease_ended',
		message: 'The lease ended with no word from the execution, which may have crashed',
	},
};

export function unknownOutcome(reason: string, message: string): Failure {
	return afterAttempt([], { class: 'unknown', reason, message, at: new Date().toISOString() });
}

/** The report that stands in for an owner who never made one. */
export function silentClaim(
	{ id, token, origin }: OpenClaim,
	kind: keyof typeof SILENCE,
	failure?: Failure,
): Report {
	return {
		kind,
		claim: { id, token },
		subject: id,
		origin,
		fallbackQueue: '',
		// An editor run whose calls were all pinned or deactivated has done nothing.
		letterPolicy: origin.manual && origin.destinations?.length === 0 ? 'none' : undefined,
		usesKeyWindow: true,
		failure: failure ?? unknownOutcome(SILENCE[kind].reason, SILENCE[kind].message),
	};
}

/** Turns up to `limit` claims whose lease has ended into letters. Returns how many it found. */
export async function recoverExpiredClaims(db: Database, limit: number): Promise<number> {
	const open = await expiredClaims(db, limit);
	const reports = open.map((claim) => silentClaim(claim, 'lease'));
	if (reports.length > 0) await db.transaction((tx) => fileReports(tx, reports));
	return open.length;
}

/** The claims of one execution that are not confirmed or released: open still, or already lettered. */
export async function claimsOfExecution(db: Database, executionId: string): Promise<OpenClaim[]> {
	return await db.query(
		`SELECT id, token, origin FROM ${db.schema}.reliability_keys
		WHERE state = 'pending' AND origin ->> 'executionId' = $1
		UNION ALL
		SELECT k.id, k.token, k.origin
		FROM ${db.schema}.reliability_letters l,
			LATERAL (SELECT * FROM ${db.schema}.reliability_keys WHERE id = l.subject LIMIT 1) k
		WHERE l.execution_id = $1 AND ${checkedSql('l.closed_at IS NULL')} AND k.token = l.report
			AND k.state <> 'pending' AND NOT k.reported`,
		[executionId],
	);
}
