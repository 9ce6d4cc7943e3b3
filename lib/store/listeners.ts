import type { Session } from './session.ts';

/** One published Dead Letter Trigger, and the letters that it replays. */
export interface Consumer {
	id: string;
	queue: string;
	/** Undefined if it accepts the letters of every workflow. */
	workflowId?: string;
	/** Undefined if it accepts every scope. */
	scopes?: string[];
}

export async function touchConsumer(
	db: Session,
	{ id, queue, workflowId, scopes }: Consumer,
): Promise<void> {
	await db.query(
		`WITH listener AS (
			INSERT INTO ${db.schema}.reliability_listeners (queue) VALUES ($1)
			ON CONFLICT (queue) DO UPDATE SET seen_at = now()
		)
		INSERT INTO ${db.schema}.reliability_consumers (queue, id, workflow_id, scopes) VALUES ($1, $2, $3, $4)
		ON CONFLICT (queue, id) DO UPDATE SET seen_at = now(), workflow_id = $3, scopes = $4`,
		[queue, id, workflowId, scopes],
	);
}

const RECENT = `seen_at > now() - interval '1 minute'`;

/** SQL for whether a consumer with these SQL values replays letter `l`. */
export const buildAcceptsLetterSql = (workflowId: string, scopes: string) =>
	`(l.workflow_id = ${workflowId}) IS NOT FALSE AND (l.scope = ANY(${scopes})) IS NOT FALSE`;

/** SQL for whether a trigger that was heard in the last minute replays letter `l`. */
export const buildHasConsumerSql = (schema: string) =>
	`EXISTS (
		SELECT FROM ${schema}.reliability_consumers c
		WHERE c.queue = l.queue AND ${RECENT} AND ${buildAcceptsLetterSql('c.workflow_id', 'c.scopes')}
	)`;

export async function hasConsumer(db: Session, letterId: number): Promise<boolean> {
	const rows = await db.query(
		`SELECT FROM ${db.schema}.reliability_letters l WHERE id = $1 AND ${buildHasConsumerSql(db.schema)}`,
		[letterId],
	);
	return rows.length > 0;
}

/** SQL for the queues on which a Dead Letter Trigger was heard in the last minute. */
export const listeningSql = (schema: string) =>
	`SELECT queue FROM ${schema}.reliability_listeners WHERE ${RECENT}`;

export async function listeningQueues(db: Session): Promise<Set<string>> {
	const rows = await db.query<{ queue: string }>(listeningSql(db.schema));
	return new Set(rows.map(({ queue }) => queue));
}
