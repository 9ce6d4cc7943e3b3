import { LOG_LEVELS, loggedId, type LogLevel, type LogRecord } from '../policy/log-record.ts';
import { bySize, columns, lines, linesSql, type Session } from './session.ts';

export async function appendLog(
	db: Session,
	records: LogRecord[],
	retentionSeconds: number,
): Promise<void> {
	const rows = records.map((record) => ({ ...record, json: JSON.stringify(record) }));
	for (const part of bySize(rows, ({ json }) => json.length)) {
		await db.query(
			`INSERT INTO ${db.schema}.reliability_log (expires_at, level, event, business_id, workflow_id, execution_id, record)
			SELECT now() + make_interval(secs => $1), *
			FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], ${linesSql('$7')}::json[])`,
			[
				retentionSeconds,
				...columns(
					part,
					(row) => row.level,
					(row) => row.event,
					(row) => row.businessId,
					(row) => row.workflowId,
					(row) => row.executionId,
				),
				lines(part, (row) => row.json),
			],
		);
	}
}

export interface LogFilter {
	businessId?: string;
	/** Events are stored in lower case. */
	event?: string;
	executionId?: string;
	workflowId?: string;
	/** This level and those above it. */
	level?: LogLevel;
	since?: Date;
	until?: Date;
	/** For the next page: the last `id` of this one. */
	beforeId?: number;
}

/** Newest first. */
export async function searchLog(
	db: Session,
	filter: LogFilter,
	limit: number,
): Promise<Array<LogRecord & { id: number }>> {
	const { level } = filter;
	const given = Object.entries({
		'business_id = ?': filter.businessId && loggedId(filter.businessId),
		'event = ?': filter.event?.toLowerCase(),
		'execution_id = ?': filter.executionId,
		'workflow_id = ?': filter.workflowId,
		'level = ANY(?)': level && LOG_LEVELS.slice(LOG_LEVELS.indexOf(level)),
		'at >= ?': filter.since,
		'at < ?': filter.until,
		'l.id < ?::bigint': filter.beforeId,
	}).filter(([, value]) => value !== undefined);
	const conditions = given.map(([sql], at) => `AND ${sql.replace('?', () => `$${at + 2}`)}`);
	const rows = await db.query<{ id: number; record: LogRecord }>(
		`SELECT id::float8, record FROM ${db.schema}.reliability_log l
		WHERE expires_at > now() ${conditions.join(' ')} ORDER BY l.id DESC LIMIT $1`,
		[limit, ...given.map(([, value]) => value)],
	);
	return rows.map(({ id, record }) => ({ id, ...record }));
}
