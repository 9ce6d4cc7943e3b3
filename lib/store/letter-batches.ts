import { REQUESTED } from './letters.ts';
import type { Session } from './session.ts';

/** The database's clock, as text that keeps its microseconds. */
export async function databaseTime(db: Session): Promise<string> {
	const [row] = await db.query<{ now: string }>(`SELECT to_json(now()) AS now`);
	return row!.now;
}

/** Those of the letters that nothing has touched since an instant. */
export async function unchangedSince(db: Session, ids: number[], since: string): Promise<number[]> {
	const rows = await db.query<{ id: number }>(
		`SELECT id::float8 FROM ${db.schema}.reliability_letters l
		WHERE id = ANY($1::bigint[]) AND updated_at <= $2 ORDER BY l.id`,
		[ids, since],
	);
	return rows.map(({ id }) => id);
}

export interface ReplayProgress {
	queue: string;
	stage: 'queued' | 'running' | 'failed' | 'resolved' | 'discarded';
	count: number;
}

/** How far letters have come since their replay was asked for. */
export async function replayProgress(db: Session, ids: number[]): Promise<ReplayProgress[]> {
	return await db.query(
		`SELECT queue, count(*)::int, CASE
			WHEN status = 'in_progress' THEN 'running' WHEN status <> 'pending' THEN status
			WHEN next_try_at = ${REQUESTED} THEN 'queued' ELSE 'failed'
		END AS stage
		FROM ${db.schema}.reliability_letters WHERE id = ANY($1::bigint[]) GROUP BY queue, stage`,
		[ids],
	);
}
