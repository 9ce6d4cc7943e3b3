import type { IncidentKind } from '../policy/incident.ts';
import type { Database } from './database.ts';
import { GROUP_FACTS, WATCHED_KINDS, findingsSql, type Limits } from './findings.ts';
import { checkedSql, isSql } from './lookup.ts';
import { noticeDueSql } from './notices.ts';

export interface Watcher {
	id: string;
	kinds: IncidentKind[];
	limits: Limits;
}

export interface Swept {
	now: Date;
	digestedAt: Date;
	/** Whether a notice waits to be sent. */
	due: boolean;
	/** The strictest of all running watchdogs, which would otherwise close each other's incidents. */
	limits: Limits;
}

const RECOUNT_SECONDS = 30;

const LIMIT_KINDS: Record<keyof Limits, IncidentKind> = {
	backlogSize: 'backlog',
	backlogSeconds: 'backlog',
	growingCount: 'errors',
	growingSeconds: 'errors',
};

/**
 * One round of a watchdog, as one statement: opens, updates and closes the incidents of its kinds.
 * Until it has the `shared` limits from an earlier round, it only makes itself known.
 */
export async function sweep(db: Database, watcher: Watcher, shared?: Limits): Promise<Swept> {
	const { schema } = db;
	const incidents = `${schema}.reliability_incidents`;
	const kinds = WATCHED_KINDS.filter((kind) => shared && watcher.kinds.includes(kind));
	const own = Object.entries(watcher.limits).filter(([name]) =>
		watcher.kinds.includes(LIMIT_KINDS[name as keyof Limits]),
	);
	const recount = kinds.includes('letters') && db.isDue('letter count', RECOUNT_SECONDS);
	const changed = `${isSql('i.id', 'c.id')} AND ${checkedSql('closed_at IS NULL')}`;
	const [row] = await db.query<Swept>(
		`WITH heard AS (
			INSERT INTO ${schema}.reliability_watchdogs (id, limits) VALUES ($1, $2)
			ON CONFLICT (id) DO UPDATE SET seen_at = now(), limits = $2 RETURNING digested_at
		), open AS MATERIALIZED (
			SELECT id, kind, subject, problem, facts FROM ${incidents} WHERE closed_at IS NULL AND kind = ANY($3)
		), found (kind, subject, problem, facts) AS (
			${findingsSql(schema, kinds, shared ?? watcher.limits, recount)}
		), changes AS (
			SELECT id, kind, subject, found.problem, found.facts FROM found FULL JOIN open USING (kind, subject)
			WHERE (found.problem, found.facts) IS DISTINCT FROM (open.problem, open.facts)
		), opened AS (
			INSERT INTO ${incidents} (kind, subject, problem, facts)
			SELECT kind, subject, problem, facts FROM changes WHERE id IS NULL ORDER BY kind, subject
			ON CONFLICT DO NOTHING RETURNING 1
		), updated AS (
			UPDATE ${incidents} i SET problem = c.problem, facts = c.facts FROM changes c
			WHERE ${changed} AND c.problem IS NOT NULL
		), closed AS (
			UPDATE ${incidents} i SET closed_at = now(), (recovers, lease_token, notice_at) = (
				SELECT told, CASE WHEN told THEN i.lease_token END,
					CASE WHEN NOT told THEN NULL WHEN i.lease_token IS NULL THEN now() ELSE i.notice_at END
				-- A job that was paused or deleted has not recovered.
				FROM (SELECT (i.notices > 0 OR (i.muted_until > now()) IS NOT TRUE) AND (i.kind <> 'job' OR EXISTS (
					SELECT FROM ${schema}.reliability_jobs WHERE name = i.subject AND paused_at IS NULL
				)) AS told) ending
			) FROM changes c WHERE ${changed} AND c.problem IS NULL RETURNING 1
		), undelivered AS (
			UPDATE ${schema}.reliability_error_groups SET resend_at = NULL
			WHERE 'errors' = ANY($3) AND resend_at <= now() RETURNING id, ${GROUP_FACTS} AS facts
		), resent AS (
			INSERT INTO ${incidents} (kind, subject, problem, facts, closed_at, recovers)
			SELECT 'errors', id, 'undelivered', facts, now(), false FROM undelivered RETURNING 1
		)
		SELECT now(), digested_at AS "digestedAt",
			EXISTS (TABLE opened UNION ALL TABLE closed UNION ALL TABLE resent)
				OR EXISTS (SELECT FROM ${incidents} WHERE ${noticeDueSql(schema, '$4')}) AS due,
			(
				SELECT jsonb_object_agg(key, least) FROM (
					SELECT key, min(value::bigint) AS least FROM (
						SELECT $2::jsonb AS limits UNION ALL SELECT limits FROM ${schema}.reliability_watchdogs
						WHERE id <> $1 AND seen_at > now() - interval '1 minute'
					) running, jsonb_each_text(limits) GROUP BY key
				) strictest
			) AS limits
		FROM heard`,
		[watcher.id, Object.fromEntries(own), kinds, watcher.kinds],
	);
	return { ...row!, limits: { ...watcher.limits, ...row!.limits } };
}
