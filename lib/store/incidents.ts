import { describeFinding, type Description, type Finding } from '../policy/incident.ts';
import type { Session } from './session.ts';

export type StoredIncident = Finding & {
	id: number;
	openedAt: Date;
	closedAt: Date | null;
	/** Alerts, reminders and recovery notices that were delivered, and when the last one was. */
	notices: number;
	notifiedAt: Date | null;
	/** Tries in a row at the current notice whose alerting execution failed. */
	failedDeliveries: number;
	/** Null unless it is muted now. */
	mutedUntil: Date | null;
	mutedBy: string | null;
};

export type Incident = StoredIncident &
	Pick<Description, 'severity' | 'title' | 'message' | 'page'>;

export const INCIDENT = `id::float8, kind, subject, problem, facts, opened_at AS "openedAt",
	closed_at AS "closedAt", notices, notified_at AS "notifiedAt", failed_deliveries AS "failedDeliveries",
	CASE WHEN muted_until > now() THEN muted_until END AS "mutedUntil", muted_by AS "mutedBy"`;

/** Newest first. Open ones only, unless `closed` asks for the others. */
export async function listIncidents(
	db: Session,
	query: { limit: number; offset?: number; closed?: boolean },
): Promise<Incident[]> {
	const rows = await db.query<StoredIncident>(
		`SELECT ${INCIDENT} FROM ${db.schema}.reliability_incidents i
		WHERE closed_at IS ${query.closed ? 'NOT' : ''} NULL ORDER BY i.id DESC LIMIT $1 OFFSET $2`,
		[query.limit, query.offset ?? 0],
	);
	return rows.map((row) => {
		const { severity, title, message, page } = describeFinding(row);
		return { ...row, severity, title, message, page };
	});
}

/** Holds back an open incident's reminders for `seconds`; 0 ends that. Returns whether it was open. */
export async function muteIncident(
	db: Session,
	id: number,
	seconds: number,
	by: string,
): Promise<boolean> {
	const rows = await db.query(
		`UPDATE ${db.schema}.reliability_incidents SET muted_until = now() + make_interval(secs => $2), muted_by = $3
		WHERE id = $1::bigint AND closed_at IS NULL RETURNING 1`,
		[id, seconds, by],
	);
	return rows.length > 0;
}

/** When any Watchdog Trigger last made its checks, which it does every few seconds. Null if none has. */
export async function watchdogLastHeard(
	db: Session,
): Promise<{ at: Date; secondsAgo: number } | null> {
	const [row] = await db.query<{ at: Date; secondsAgo: number }>(
		`SELECT seen_at AS at, extract(epoch FROM now() - seen_at)::float8 AS "secondsAgo"
		FROM ${db.schema}.reliability_watchdogs ORDER BY seen_at DESC LIMIT 1`,
	);
	return row ?? null;
}

export async function forgetWatchdogs(db: Session, silentSeconds: number): Promise<void> {
	await db.query(
		`DELETE FROM ${db.schema}.reliability_watchdogs WHERE seen_at < now() - make_interval(secs => $1)`,
		[silentSeconds],
	);
}
