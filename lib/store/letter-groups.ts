import type { FailureClass } from '../policy/known-messages.ts';
import type { LetterStatus } from '../policy/letter.ts';
import type { Database } from './database.ts';
import { columns, type Session } from './session.ts';

// Letters that are alike lie together in one index. Jumping from group to group, and reading a
// bounded part of each, takes as long with a million letters as with a few thousand.

export interface LetterGroup {
	status: LetterStatus;
	/** Whether no try is planned. A pending letter then waits for a person. */
	unscheduled: boolean;
	queue: string;
	class: FailureClass;
	reason: string;
	count: number;
	/** Whether counting stopped before the group's end. */
	more: boolean;
	firstId: number;
	lastId: number;
	oldestAt: Date;
	/** Of the newest letter. */
	message: string;
}

const ALWAYS_COUNTED = 1000;
/** Shared among the groups that are larger than that. */
const COUNTED_IN_ALL = 30_000;

/**
 * SQL for the letters of group `g`. With the reason as a range, no other index has the order asked for.
 * Limits on it are subqueries, or Postgres may take a group for smaller than the limit and sort it whole.
 */
const members = (schema: string, upTo = 'reason <= g.reason') =>
	`FROM ${schema}.reliability_letters WHERE status = g.status AND (next_try_at IS NULL) = g.unscheduled
	AND queue = g.queue AND class = g.class AND reason >= g.reason AND ${upTo}`;

export async function letterGroups(
	db: Database,
	statuses: readonly LetterStatus[],
): Promise<LetterGroup[]> {
	const kind = 'next_try_at IS NULL, queue, class, reason';
	const first = (condition: string) =>
		`(SELECT status, ${kind}, id FROM ${db.schema}.reliability_letters
		WHERE status = g.status AND ${condition} ORDER BY ${kind}, id LIMIT 1)`;
	const count = (limit: string | number) =>
		`(SELECT count(*) FROM (SELECT ${members(db.schema)} ORDER BY reason, id LIMIT (SELECT ${limit} + 1)) part)`;
	// The planner overrates the recursion, and outside a transaction would compile it for every page.
	return await db.transaction((tx) =>
		tx.query<LetterGroup>(
			`WITH RECURSIVE found (status, unscheduled, queue, class, reason, first_id) AS (
			SELECT head.* FROM unnest($1::text[]) g (status), LATERAL ${first('true')} head
			UNION ALL
			SELECT head.* FROM found g, LATERAL ${first(`(${kind}) > (g.unscheduled, g.queue, g.class, g.reason)`)} head
		), glanced AS MATERIALIZED (
			SELECT *, ${count(ALWAYS_COUNTED)} AS glance,
				(SELECT id ${members(db.schema)} ORDER BY reason DESC, id DESC LIMIT 1) AS last_id
			FROM found g
		), counted AS MATERIALIZED (
			SELECT *, CASE WHEN glance > ${ALWAYS_COUNTED} THEN ${count('cap')} ELSE glance END AS letters
			FROM glanced g, (
				SELECT greatest(1, ${COUNTED_IN_ALL / ALWAYS_COUNTED} / greatest(1, count(*))) * ${ALWAYS_COUNTED} AS cap
				FROM glanced WHERE glance > ${ALWAYS_COUNTED}
			) share
		)
		SELECT status, unscheduled, queue, class, reason, least(letters, cap)::float8 AS count, letters > cap AS more,
			first_id::float8 AS "firstId", last_id::float8 AS "lastId",
			(SELECT created_at FROM ${db.schema}.reliability_letters WHERE id = first_id) AS "oldestAt",
			(SELECT message FROM ${db.schema}.reliability_letters WHERE id = last_id) AS message
		FROM counted`,
			[statuses],
		),
	);
}

/** The IDs of the groups' newest letters below `beforeId`. */
export async function newestIn(
	db: Session,
	groups: LetterGroup[],
	limit: number,
	beforeId = Number.MAX_SAFE_INTEGER,
): Promise<number[]> {
	const rows = await db.query<{ id: number }>(
		`SELECT l.id::float8
		FROM unnest($3::text[], $4::boolean[], $5::text[], $6::text[], $7::text[]) g (status, unscheduled, queue, class, reason),
		LATERAL (
			SELECT id ${members(db.schema, '(reason, id) < (g.reason, $2::bigint)')} ORDER BY reason DESC, id DESC LIMIT (SELECT $1::int)
		) l ORDER BY l.id DESC LIMIT $1`,
		[
			limit,
			beforeId,
			...columns(
				groups,
				(g) => g.status,
				(g) => g.unscheduled,
				(g) => g.queue,
				(g) => g.class,
				(g) => g.reason,
			),
		],
	);
	return rows.map(({ id }) => id);
}
