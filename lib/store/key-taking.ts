import type { KeyState } from '../policy/claim.ts';
import type { Key } from '../policy/key.ts';
import type { Origin } from '../policy/origin.ts';
import { readFileColumn, sizeOf, type StoredItem } from '../policy/payload.ts';
import { bySize, columns, lines, linesSql, type Session } from './session.ts';

export interface ClaimRequest {
	key: Key;
	fingerprint?: string;
	/** The item, written ahead of its work. Absent when the key is confirmed at once. */
	item?: StoredItem;
	/** The item for a letter, should it need one. */
	itemForLetter: () => Promise<StoredItem>;
	leaseSeconds: number;
	retentionSeconds: number;
	safeSeconds?: number;
	/** The letter that this item is a replay of. */
	letterId?: number;
	/** Whether that letter has no key, and is to take this one. */
	adoptsLetter?: boolean;
}

/** One run of Claim. With `confirm`, its keys are confirmed as they are taken. */
export interface Claimant {
	token: string;
	origin: Origin;
	confirm: boolean;
}

export type ClaimResult =
	| {
			kind: 'new';
			/** How long all of the claim's work stays safe to repeat. */
			safeSeconds?: number | null;
			/** What is left of the safety window of an earlier attempt whose outcome is unknown. */
			earlierWindowSeconds?: number | null;
			vendorKey?: string | null;
	  }
	| {
			kind: 'duplicate';
			state: KeyState;
			destinationId?: string | null;
			result?: string | null;
			reason?: string;
			letterId?: number;
	  }
	| { kind: 'review'; reason: string; state: KeyState; letterId?: number };

type Taking = ClaimRequest & { inDoubt?: boolean; vendorKey?: string | null };

/** Inserts keys in order, so that two batches cannot deadlock. Returns those that it wrote. */
export async function takeKeys(
	db: Session,
	takings: Taking[],
	claimant: Claimant,
	onConflict: string,
) {
	const taken = new Map<string, ClaimResult>();
	const sorted = takings.toSorted((a, b) => (a.key.id < b.key.id ? -1 : 1));
	for (const part of bySize(sorted, ({ item }) => sizeOf(item))) {
		const rows = await db.query<{
			id: string;
			safeSeconds: number | null;
			vendorKey: string | null;
		}>(
			`INSERT INTO ${db.schema}.reliability_keys AS k (
				id, scope, business_id, fingerprint, payload, files, context, vendor_key, retention_seconds, in_doubt, token, origin,
				safe_until, state, lease_until, settled_at, expires_at
			)
			SELECT id, scope, business_id, fingerprint, payload, files, context::jsonb, vendor_key::uuid, retention, in_doubt IS TRUE, $11, $12,
				now() + make_interval(secs => safe), CASE WHEN $13 THEN 'confirmed' ELSE 'pending' END,
				CASE WHEN NOT $13 THEN now() + make_interval(secs => lease) END, CASE WHEN $13 THEN now() END,
				CASE WHEN $13 THEN now() + make_interval(secs => retention) END
			FROM unnest(
				$1::uuid[], $2::text[], $3::text[], $4::uuid[], $5::float8[], $6::float8[], $7::float8[], $8::boolean[],
				${linesSql('$9')}, ${linesSql('$10')}, ${linesSql('$14')}, ${linesSql('$15')}
			) t (id, scope, business_id, fingerprint, retention, lease, safe, in_doubt, payload, files, context, vendor_key)
			ON CONFLICT (id) ${onConflict}
			RETURNING id, extract(epoch FROM safe_until - now())::float8 AS "safeSeconds", vendor_key AS "vendorKey"`,
			[
				...columns(
					part,
					(t) => t.key.id,
					(t) => t.key.scope,
					(t) => t.key.businessId,
					(t) => t.fingerprint,
					(t) => t.retentionSeconds,
					(t) => t.leaseSeconds,
					(t) => t.safeSeconds,
					(t) => t.inDoubt,
				),
				lines(part, (t) => t.item?.payload()),
				lines(await readFileColumn(part.map(({ item }) => item)), (files) => files),
				claimant.token,
				claimant.origin,
				claimant.confirm,
				lines(part, (t) => t.item?.context),
				lines(part, (t) => t.vendorKey),
			],
		);
		for (const { id, safeSeconds, vendorKey } of rows)
			taken.set(id, { kind: 'new', safeSeconds, vendorKey });
	}
	return taken;
}

// A running `safe_until` is not extended, because the remote API's idempotency window starts at the first
// request. It is cleared for a claim that is not safe as a whole, because it is what a crash is judged by.
export const TAKE_OVER = `DO UPDATE SET (
		fingerprint, payload, files, context, vendor_key, retention_seconds, in_doubt, token, origin, state,
		lease_until, settled_at, expires_at
	) = (
		excluded.fingerprint, excluded.payload, excluded.files, excluded.context, excluded.vendor_key,
		excluded.retention_seconds, excluded.in_doubt, excluded.token, excluded.origin, excluded.state,
		excluded.lease_until, excluded.settled_at, excluded.expires_at
	), claimed_at = now(), reported = false, discarded = false, destination_id = NULL, result = NULL,
	safe_until = CASE
		WHEN excluded.safe_until IS NOT NULL AND (excluded.in_doubt OR (k.safe_until > now() AND k.state <> 'confirmed'))
		THEN least(k.safe_until, excluded.safe_until) ELSE excluded.safe_until
	END`;
