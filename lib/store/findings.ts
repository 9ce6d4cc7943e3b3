import { COUNTED_LETTERS, type ConsumerFacts } from '../policy/incident.ts';
import { distinctSql } from './distinct.ts';
import { JOB_DOWN, JOB_STATUS } from './jobs.ts';
import { buildHasConsumerSql } from './listeners.ts';
import type { Session } from './session.ts';

// What a watchdog looks for: one SELECT of (kind, subject, problem, facts) for each kind of incident.
// None may read more rows as the tables grow, apart from one probe for each queue with open letters.

export const WATCHED_KINDS = [
	'job',
	'circuit',
	'letters',
	'backlog',
	'errors',
	'consumer',
] as const;
export type WatchedKind = (typeof WATCHED_KINDS)[number];

/** Whole numbers, which go into the SQL as constants so that the planner can count on them. */
export interface Limits {
	backlogSize: number;
	backlogSeconds: number;
	growingCount: number;
	growingSeconds: number;
}

const OPEN = 'closed_at IS NULL AND NOT manual';
const WAITING = `status = 'pending' AND next_try_at IS NULL AND NOT manual`;

/** The queues that have a matching letter. */
function queuesSql(schema: string, condition: string, order: string): string {
	const queues = distinctSql(
		`${schema}.reliability_letters`,
		'queue',
		condition,
		`queue, ${order}`,
	);
	// The planner expects 10 rows of an array but 100 of a recursion, which would make it compile the poll.
	return `unnest(ARRAY(${queues})) q (queue)`;
}

/** A range of one queue, unlike an equality, leaves the planner no other index that gives this order. */
function ofQueue(schema: string, columns: string, condition: string, order: string): string {
	return `SELECT ${columns} FROM ${schema}.reliability_letters
		WHERE ${condition} AND queue >= q.queue AND queue <= q.queue ORDER BY ${order}`;
}

// A limit in a subquery is hidden from the planner, which would otherwise sort a whole queue that has not been vacuumed.
function lettersSql(schema: string, recount: boolean): string {
	const facts = `jsonb_build_object(
		'letterId', id, 'message', message, 'class', class, 'status', status_code, 'severity', severity, 'node', node,
		'workflowId', workflow_id, 'workflowName', workflow_name, 'executionId', execution_id, 'executionUrl', execution_url
	)`;
	const count = `SELECT count(*) FROM (${ofQueue(schema, '1', WAITING, 'queue, id')} LIMIT (SELECT ${COUNTED_LETTERS})) some_letters`;
	const full = `SELECT ${COUNTED_LETTERS} FROM open
		WHERE ${!recount} AND kind = 'letters' AND subject = q.queue AND facts -> 'count' = '${COUNTED_LETTERS}'`;
	return `SELECT 'letters', queue, 'waiting_for_person',
		(${ofQueue(schema, facts, WAITING, 'queue DESC, id DESC')} LIMIT 1)
			|| jsonb_build_object('count', coalesce((${full}), (${count})))
	FROM ${queuesSql(schema, WAITING, 'id')}`;
}

function backlogSql(schema: string, { backlogSize, backlogSeconds }: Limits, circuits: boolean) {
	const oldestFirst = (column: string) => ofQueue(schema, column, OPEN, 'queue, created_at');
	// Letters that pile up behind an open circuit, and drain after it, are part of that incident.
	const outage = `${circuits}
		AND (${ofQueue(schema, 'reason', OPEN, 'queue DESC, created_at DESC')} LIMIT 1) = 'circuit_open'
		AND NOT EXISTS (SELECT FROM open WHERE kind = 'backlog' AND subject = q.queue)
		AND (
			EXISTS (SELECT FROM ${schema}.reliability_circuits WHERE state <> 'closed')
			OR EXISTS (SELECT FROM open WHERE kind = 'circuit')
			OR EXISTS (SELECT FROM ${schema}.reliability_incidents WHERE kind = 'circuit' AND closed_at > now() - interval '15 minutes')
		)`;
	return `SELECT 'backlog', queue, CASE WHEN old THEN 'too_old' ELSE 'too_many' END,
		jsonb_build_object('size', ${backlogSize}, 'oldestAt', created_at)
	FROM ${queuesSql(schema, OPEN, 'created_at')},
		LATERAL (${oldestFirst(`created_at, created_at <= now() - make_interval(secs => ${backlogSeconds}) AS old`)} LIMIT 1) oldest
	WHERE old OR ((${oldestFirst('true')} OFFSET (SELECT ${backlogSize}) LIMIT 1) AND NOT (${outage}))`;
}

const SCHEDULED = `status = 'pending' AND next_try_at IS NOT NULL`;

/** A trigger replays its own letters, so any that none replays becomes the one that has been due longest. */
function buildMissingConsumerSql(schema: string): string {
	const columns =
		'queue, workflow_id, workflow_name, scope, greatest(next_try_at, updated_at) AS due_at';
	return `SELECT 'consumer' AS kind, l.queue, 'no_consumer' AS problem,
		jsonb_build_object('workflowId', workflow_id, 'workflowName', workflow_name, 'scope', scope) AS facts
	FROM ${queuesSql(schema, SCHEDULED, 'next_try_at, id')},
		LATERAL (${ofQueue(schema, columns, SCHEDULED, 'queue, next_try_at, id')} LIMIT 1) l
	WHERE due_at <= now() - interval '30 seconds' AND NOT ${buildHasConsumerSql(schema)}`;
}

/** The queues with due letters that no published Dead Letter Trigger replays. */
export async function findQueuesWithoutConsumer(db: Session) {
	return await db.query<{ queue: string; facts: ConsumerFacts }>(
		buildMissingConsumerSql(db.schema),
	);
}

export const GROUP_FACTS = `latest || jsonb_build_object('count', burst, 'since', burst_at)`;

/**
 * It may refer to `open`, the incidents that are open now. A queue whose count has reached its limit,
 * which is most of a poll's work, is counted again only with `recount`.
 */
export function findingsSql(
	schema: string,
	kinds: WatchedKind[],
	limits: Limits,
	recount: boolean,
): string {
	const selects: Record<WatchedKind, () => string> = {
		job: () => `SELECT 'job', name, ${JOB_STATUS}, jsonb_build_object(
				'dueAt', due_at, 'beatAt', beat_at, 'startedAt', started_at, 'count', count, 'minCount', min_count,
				'seconds', seconds, 'maxSeconds', max_seconds, 'message', message, 'origin', origin
			) FROM ${schema}.reliability_jobs WHERE ${JOB_DOWN}`,
		circuit:
			() => `SELECT 'circuit', name, CASE state WHEN 'forced_open' THEN state ELSE 'open' END,
				jsonb_build_object('message', last_failure)
			FROM ${schema}.reliability_circuits WHERE state <> 'closed'`,
		letters: () => lettersSql(schema, recount),
		backlog: () => backlogSql(schema, limits, kinds.includes('circuit')),
		consumer: () => buildMissingConsumerSql(schema),
		errors:
			() => `SELECT 'errors', id::text, 'growing', ${GROUP_FACTS} FROM ${schema}.reliability_error_groups
			WHERE quiet_at > now() AND burst >= ${limits.growingCount}
				AND last_at >= burst_at + make_interval(secs => ${limits.growingSeconds})`,
	};
	const nothing = `SELECT '', '', '', '{}'::jsonb WHERE false`;
	return [nothing, ...kinds.map((kind) => selects[kind]())].join(' UNION ALL ');
}
