import type { Limiter } from '../policy/limiter.ts';
import { columns, type Session } from './session.ts';

// A concurrency limiter is a line of leased tokens, of which the first `capacity` hold its slots.
// Tokens join at the back and only ever move forward, so a holder stays one until it leaves.

export interface Place extends Limiter {
	token: string;
	capacity: number;
	leaseSeconds: number;
}

/** Joins the lines, or renews the places held in them. Returns each token's position, from 0. */
export async function joinLines(db: Session, places: Place[]): Promise<Map<string, number>> {
	const rows = await db.query<{ tokens: string[] }>(
		`INSERT INTO ${db.schema}.reliability_limiters AS l (id, kind, name, capacity, tokens, leases)
		SELECT id, 'concurrency', name, min(capacity), array_agg(token ORDER BY n),
			array_agg(now() + make_interval(secs => seconds) ORDER BY n)
		FROM unnest($1::uuid[], $2::text[], $3::int[], $4::uuid[], $5::float8[])
			WITH ORDINALITY g (id, name, capacity, token, seconds, n)
		GROUP BY id, name ORDER BY id
		ON CONFLICT (id) DO UPDATE SET capacity = excluded.capacity, used_at = now(), (tokens, leases) = (
			SELECT array_agg(token ORDER BY n), array_agg(until ORDER BY n) FROM (
				SELECT token, max(until) AS until, min(n) AS n
				FROM unnest(l.tokens || excluded.tokens, l.leases || excluded.leases) WITH ORDINALITY u (token, until, n)
				WHERE until > now() GROUP BY token
			) live
		) RETURNING tokens`,
		columns(
			places,
			(p) => p.id,
			(p) => p.name,
			(p) => p.capacity,
			(p) => p.token,
			(p) => p.leaseSeconds,
		),
	);
	return new Map(rows.flatMap(({ tokens }) => tokens.map((token, at) => [token, at] as const)));
}

/** Makes leases end `leaseSeconds` from now; 0 gives a place up. Returns the tokens that were in line. */
export async function setLeases(
	db: Session,
	places: Array<Pick<Place, 'id' | 'token' | 'leaseSeconds'>>,
): Promise<Set<string>> {
	const rows = await db.query<{ tokens: string[] }>(
		`WITH asked AS (
			SELECT id, jsonb_object_agg(token, seconds) AS seconds
			FROM unnest($1::uuid[], $2::uuid[], $3::float8[]) g (id, token, seconds) GROUP BY id
		), locked AS MATERIALIZED (
			SELECT id, tokens, seconds FROM asked JOIN ${db.schema}.reliability_limiters l USING (id)
			ORDER BY id FOR UPDATE OF l
		)
		UPDATE ${db.schema}.reliability_limiters l SET used_at = now(), (tokens, leases) = (
			SELECT coalesce(array_agg(token ORDER BY n), '{}'),
				coalesce(array_agg(coalesce(now() + make_interval(secs => lease), until) ORDER BY n), '{}')
			FROM unnest(l.tokens, l.leases) WITH ORDINALITY u (token, until, n),
				LATERAL (SELECT (seconds ->> token::text)::float8 AS lease) given
			WHERE lease IS DISTINCT FROM 0
		) FROM locked WHERE l.id = locked.id RETURNING locked.tokens`,
		columns(
			places,
			(p) => p.id,
			(p) => p.token,
			(p) => p.leaseSeconds,
		),
	);
	return new Set(rows.flatMap(({ tokens }) => tokens));
}
