import type { LimiterKind } from '../policy/limiter.ts';
import { pruneRows } from './prune.ts';
import type { Session } from './session.ts';

/** A limiter with all its keys together. */
export interface LimiterSummary {
	name: string;
	kind: LimiterKind;
	/** Calls per period, or slots, for each key, as last used. Null if it has only been paused. */
	limit: number | null;
	/** Null for a concurrency limiter. */
	periodSeconds: number | null;
	keys: number;
	slotsInUse: number;
	slotsAwaited: number;
	/** The end of the longest pause that is in force on any key. */
	pausedUntil: Date | null;
	usedAt: Date;
}

/** Paused limiters first, then by name. */
export async function listLimiters(db: Session, limit: number): Promise<LimiterSummary[]> {
	const latest = (column: string) =>
		`(array_agg(${column} ORDER BY used_at DESC) FILTER (WHERE capacity IS NOT NULL))[1]`;
	return await db.query(
		`SELECT name, kind, ${latest('capacity')} AS "limit", ${latest('period_seconds')} AS "periodSeconds",
			count(capacity)::int AS keys, sum(least(live, capacity))::int AS "slotsInUse",
			sum(greatest(live - capacity, 0))::int AS "slotsAwaited",
			max(paused_until) FILTER (WHERE paused_until > now()) AS "pausedUntil", max(used_at) AS "usedAt"
		FROM ${db.schema}.reliability_limiters,
			LATERAL (SELECT count(*) AS live FROM unnest(leases) until WHERE until > now()) line
		GROUP BY name, kind ORDER BY "pausedUntil" DESC NULLS LAST, name, kind LIMIT $1`,
		[limit],
	);
}

/** An idle row says nothing that a missing one does not. It stays a day for the dashboard. */
export function pruneLimiters(db: Session, limit: number): Promise<number> {
	const idle = `greatest(used_at, next_at, paused_until) <= now() - interval '1 day' AND now() > ALL (leases)`;
	return pruneRows(db, 'reliability_limiters', idle, limit);
}
