import type { ErrorReport } from '../policy/error-report.ts';
import { SEVERITIES } from '../policy/letter.ts';
import { dashboardUrlSql } from './dashboard-address.ts';
import type { Session } from './session.ts';

/** Like failures, described by the latest of them. */
export interface ErrorGroup extends ErrorReport {
	id: string;
	firstAt: Date;
	lastAt: Date;
	total: number;
	/** Failures since the group was last quiet, and when they began. */
	burst: number;
	burstAt: Date;
	/** Whether that burst still goes on. */
	active: boolean;
	/** Failures that no alert or digest has told of yet. */
	held: number;
}

/** The group that failed last comes first. */
export async function listErrorGroups(
	db: Session,
	page: { limit: number; offset?: number },
): Promise<ErrorGroup[]> {
	const rows = await db.query<Omit<ErrorGroup, keyof ErrorReport> & { latest: ErrorReport }>(
		`SELECT id, first_at AS "firstAt", last_at AS "lastAt", total::float8, burst::float8,
			burst_at AS "burstAt", quiet_at > now() AS active, held::float8, latest
		FROM ${db.schema}.reliability_error_groups ORDER BY last_at DESC, id LIMIT $1 OFFSET $2`,
		[page.limit, page.offset ?? 0],
	);
	return rows.map(({ latest, ...group }) => ({ ...latest, ...group }));
}

/** The latest failures of one group. */
export async function listFailures(
	db: Session,
	groupId: string,
	limit: number,
): Promise<Array<ErrorReport & { at: Date }>> {
	const rows = await db.query<{ at: Date; report: ErrorReport }>(
		`SELECT at, report FROM ${db.schema}.reliability_failures WHERE group_id = $1 ORDER BY at DESC LIMIT $2`,
		[groupId, limit],
	);
	return rows.map(({ at, report }) => ({ ...report, at }));
}

/** Failures in each of the last 168 hours, oldest first, of one group or of all. */
export async function failuresPerHour(
	db: Session,
	groupId?: string,
): Promise<Array<{ hour: Date; count: number }>> {
	return await db.query(
		`SELECT hour, coalesce(count, 0)::float8 AS count
		FROM (SELECT date_trunc('hour', now(), 'UTC') - n * interval '1 hour' AS hour FROM generate_series(0, 167) n) hours
		LEFT JOIN (
			SELECT date_trunc('hour', hour, 'UTC') AS hour, sum(count) AS count FROM ${db.schema}.reliability_failure_hours
			WHERE hour > now() - interval '169 hours' AND ($1::uuid IS NULL OR group_id = $1) GROUP BY 1
		) counted USING (hour) ORDER BY hour`,
		[groupId],
	);
}

export interface Occurrence {
	/** The same for two reports of one failure. */
	id: string;
	groupId: string;
	report: ErrorReport;
	/** Whether its severity calls for an alert. */
	urgent: boolean;
}

export interface Tally {
	groupId: string;
	burst: number;
	/** The occurrences that had not been stored before. */
	fresh: string[];
	/** The occurrence that the group's latest alert is for. */
	notice: string | null;
	dashboardUrl: string | null;
}

const rank = (severity: string) => `array_position('{${SEVERITIES.join()}}'::text[], ${severity})`;

/** An alert whose execution never reports back is sent again after this. */
const UNCONFIRMED = `interval '5 minutes'`;

/**
 * Stores failures and counts them in their groups. A group alerts for its first urgent failure after a
 * quiet time, for a higher severity, and where its last alert was not delivered.
 */
export async function recordFailures(
	db: Session,
	occurrences: Occurrence[],
	quietSeconds: number,
): Promise<Tally[]> {
	const { schema } = db;
	return await db.query(
		`WITH given AS (
			SELECT DISTINCT ON (id) * FROM ROWS FROM (
				json_to_recordset($1) AS (id uuid, "groupId" uuid, report jsonb, urgent boolean)
			) WITH ORDINALITY g (id, group_id, report, urgent, position) ORDER BY id, position
		), stored AS (
			INSERT INTO ${schema}.reliability_failures (id, group_id, report)
			SELECT id, group_id, report FROM given ORDER BY id ON CONFLICT DO NOTHING RETURNING id, group_id
		), counted AS (
			SELECT group_id, count(*), array_agg(id) AS fresh FROM stored GROUP BY 1
		), worst AS (
			SELECT DISTINCT ON (group_id) *, count(*) OVER (PARTITION BY group_id) FROM given
			WHERE id IN (SELECT id FROM stored) ORDER BY group_id, ${rank("report ->> 'severity'")} DESC, position
		), groups AS (
			INSERT INTO ${schema}.reliability_error_groups AS g
				(id, latest, total, burst, held, quiet_at, notice, notified_severity, resend_at)
			SELECT group_id, report, count, count, count - urgent::int, now() + make_interval(secs => $2),
				CASE WHEN urgent THEN id END, CASE WHEN urgent THEN report ->> 'severity' END,
				CASE WHEN urgent THEN now() + ${UNCONFIRMED} END
			FROM worst ORDER BY group_id
			ON CONFLICT (id) DO UPDATE
			SET latest = excluded.latest, last_at = now(), quiet_at = excluded.quiet_at, total = g.total + excluded.total,
				(burst, burst_at, held, notice, notified_severity, resend_at) = (
					SELECT excluded.total + CASE WHEN quiet THEN 0 ELSE g.burst END,
						CASE WHEN quiet THEN now() ELSE g.burst_at END,
						g.held + excluded.total - alerts::int,
						CASE WHEN alerts THEN excluded.notice ELSE g.notice END,
						CASE WHEN alerts OR quiet THEN excluded.notified_severity ELSE g.notified_severity END,
						CASE WHEN alerts THEN excluded.resend_at ELSE g.resend_at END
					FROM (SELECT g.quiet_at <= now() AS quiet) q, LATERAL (
						SELECT excluded.notice IS NOT NULL AND (
							quiet OR g.resend_at <= now()
							OR ${rank('excluded.notified_severity')} > coalesce(${rank('g.notified_severity')}, 0)
						) IS TRUE AS alerts
					) a
				)
			RETURNING id, burst, notice
		), hours AS (
			INSERT INTO ${schema}.reliability_failure_hours AS h (hour, group_id, count)
			SELECT date_trunc('hour', now(), 'UTC'), id, count FROM groups JOIN counted ON id = group_id ORDER BY id
			ON CONFLICT (hour, group_id) DO UPDATE SET count = h.count + excluded.count
		)
		SELECT id AS "groupId", burst::float8, notice, fresh::text[], ${dashboardUrlSql(schema)} AS "dashboardUrl"
		FROM groups JOIN counted ON id = group_id`,
		[JSON.stringify(occurrences), quietSeconds],
	);
}

/** Records whether the groups' alerts were delivered. One that was not is soon due again. */
export async function settleGroupAlerts(
	db: Session,
	alerts: Array<Pick<Occurrence, 'id' | 'groupId'>>,
	delivered: boolean,
): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_error_groups SET resend_at = CASE WHEN NOT $3 THEN now() + interval '5 seconds' END
		WHERE id = ANY($1::uuid[]) AND notice = ANY($2::uuid[]) AND resend_at IS NOT NULL`,
		[alerts.map(({ groupId }) => groupId), alerts.map(({ id }) => id), delivered],
	);
}
