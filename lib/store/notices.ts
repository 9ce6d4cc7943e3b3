import type { IncidentKind } from '../policy/incident.ts';
import { dashboardUrlSql } from './dashboard-address.ts';
import { INCIDENT, type StoredIncident } from './incidents.ts';
import type { Session } from './session.ts';

// An incident's `notice_at` is when its next notice is due. A lease moves it on, so that the notice of a
// watchdog that died comes due again by itself.

/**
 * SQL for whether an incident has a notice to send. A relapse waits for the recovery notice before it.
 * NOT IN is hashed once, where NOT EXISTS took seconds for 10,000 new rows without statistics.
 */
export function noticeDueSql(schema: string, kinds: string): string {
	return `notice_at <= now() AND kind = ANY(${kinds}) AND (closed_at IS NOT NULL OR (
		(muted_until > now()) IS NOT TRUE AND (kind, subject) NOT IN (
			SELECT kind, subject FROM ${schema}.reliability_incidents WHERE notice_at IS NOT NULL AND closed_at IS NOT NULL
		)
	))`;
}

export type LeasedNotice = StoredIncident & { now: Date; dashboardUrl: string | null };

export interface NoticeLease {
	token: string;
	seconds: number;
	/** The most notices to take that are being tried for the first time, and again. */
	fresh: number;
	retried: number;
}

export async function leaseNotices(
	db: Session,
	kinds: IncidentKind[],
	lease: NoticeLease,
): Promise<LeasedNotice[]> {
	const due = (tries: string, limit: string) =>
		`ARRAY(
			SELECT id FROM ${db.schema}.reliability_incidents
			WHERE ${noticeDueSql(db.schema, '$1')} AND failed_deliveries ${tries}
			ORDER BY notice_at LIMIT ${limit} FOR UPDATE SKIP LOCKED
		)`;
	const notices = await db.query<LeasedNotice>(
		`UPDATE ${db.schema}.reliability_incidents SET lease_token = $2, notice_at = now() + make_interval(secs => $3)
		WHERE id = ANY(${due('= 0', '$4')} || ${due('> 0', '$5')})
		RETURNING ${INCIDENT}, now(), ${dashboardUrlSql(db.schema)} AS "dashboardUrl"`,
		[kinds, lease.token, lease.seconds, lease.fresh, lease.retried],
	);
	return notices.sort((a, b) => a.id - b.id);
}

async function updateLeased(
	db: Session,
	notices: LeasedNotice[],
	token: string,
	changes: string,
	...values: unknown[]
): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_incidents SET ${changes} WHERE id = ANY($1::bigint[]) AND lease_token = $2`,
		[notices.map(({ id }) => id), token, ...values],
	);
}

export function renewNotices(db: Session, notices: LeasedNotice[], lease: NoticeLease) {
	const changes = 'notice_at = now() + make_interval(secs => $3)';
	return updateLeased(db, notices, lease.token, changes, lease.seconds);
}

export const isRecovery = ({ closedAt, notices }: StoredIncident) =>
	closedAt !== null && notices > 0;

/** Schedules what follows: the recovery notice, a reminder, or nothing. */
export function confirmNotices(
	db: Session,
	notices: LeasedNotice[],
	token: string,
	reminderSeconds: number | null,
) {
	const changes = `lease_token = NULL, failed_deliveries = 0, notices = notices + 1, notified_at = now(),
		notice_at = CASE
			WHEN id = ANY($3::bigint[]) OR NOT recovers THEN NULL
			WHEN closed_at IS NOT NULL THEN now()
			ELSE now() + make_interval(secs => $4)
		END`;
	const recoveries = notices.filter(isRecovery).map(({ id }) => id);
	return updateLeased(db, notices, token, changes, recoveries, reminderSeconds);
}

/** The next try comes after 5 seconds, doubling to 5 minutes. */
export function postponeNotices(db: Session, notices: LeasedNotice[], token: string) {
	const changes = `lease_token = NULL, failed_deliveries = failed_deliveries + 1,
		notice_at = now() + make_interval(secs => least(5 * 2 ^ least(failed_deliveries, 6), 300))`;
	return updateLeased(db, notices, token, changes);
}
