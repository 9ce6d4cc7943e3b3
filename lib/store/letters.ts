import chunk from 'lodash/chunk';
import { redactHeaders } from '../core/dead-letter/headers.ts';
import type { Attempt } from '../policy/failure.ts';
import type { JsonObject } from '../policy/json.ts';
import type { FailureClass } from '../policy/known-messages.ts';
import type { LetterStatus, Severity } from '../policy/letter.ts';
import { listeningSql } from './listeners.ts';
import { parsedSql } from './parsed.ts';
import { ITEM_BYTES, bySize, type Session } from './session.ts';

/** A requested replay is due at this instant, which puts it ahead of any backlog. */
export const REQUESTED = `'epoch'::timestamptz`;

export interface Letter {
	id: number;
	queue: string;
	status: LetterStatus;
	class: FailureClass;
	severity: Severity;
	reason: string;
	message: string;
	statusCode: number | null;
	businessId: string | null;
	key: string | null;
	scope: string | null;
	attempts: number;
	tries: number;
	/** Null while it waits for a person. */
	nextTryAt: Date | null;
	replayRequested: boolean;
	safeToRepeat: boolean;
	manual: boolean;
	workflowId: string | null;
	workflowName: string | null;
	executionId: string | null;
	executionUrl: string | null;
	node: string | null;
	createdAt: Date;
	updatedAt: Date;
	closedAt: Date | null;
	history: Attempt[];
	actions: Array<{ action: string; by: string; at: string; note?: string }>;
	/** Null where no item could be recovered, or where the caller did not ask for it. */
	payload: JsonObject | null;
	/** The payload before its first edit. */
	originalPayload: JsonObject | null;
	/** Binary data as stored, where the caller asked for it. */
	files: string | null;
}

export interface LetterFilter {
	ids?: number[];
	queue?: string;
	/** An ID or a name. */
	workflow?: string;
	statuses?: LetterStatus[];
	classes?: FailureClass[];
	severities?: Severity[];
	reason?: string;
	businessId?: string;
	olderThanSeconds?: number;
	newerThanSeconds?: number;
	waitingForPerson?: boolean;
	afterId?: number;
	beforeId?: number;
}

const CONDITIONS: Record<keyof LetterFilter, (value: string) => string> = {
	ids: (value) => `l.id = ANY(${value}::bigint[])`,
	queue: (value) => `l.queue = ${value}`,
	workflow: (value) => `(l.workflow_id = ${value} OR lower(l.workflow_name) = lower(${value}))`,
	statuses: (value) => `l.status = ANY(${value})`,
	classes: (value) => `l.class = ANY(${value})`,
	severities: (value) => `l.severity = ANY(${value})`,
	reason: (value) => `l.reason = ${value}`,
	businessId: (value) => `l.business_id = ${value}`,
	olderThanSeconds: (value) => `l.created_at <= now() - make_interval(secs => ${value})`,
	newerThanSeconds: (value) => `l.created_at > now() - make_interval(secs => ${value})`,
	waitingForPerson: (value) => `(l.status = 'pending' AND l.next_try_at IS NULL) = ${value}`,
	afterId: (value) => `l.id > ${value}::bigint`,
	beforeId: (value) => `l.id < ${value}::bigint`,
};

/** A filter as SQL over letter `l`, with its values from `$1`. */
export function filterSql(filter: LetterFilter): { sql: string; values: unknown[] } {
	const names = (Object.keys(CONDITIONS) as Array<keyof LetterFilter>).filter(
		(name) => filter[name] !== undefined,
	);
	const sql = names.map((name, at) => CONDITIONS[name](`$${at + 1}`)).join(' AND ') || 'true';
	return { sql, values: names.map((name) => filter[name]) };
}

export interface Page {
	limit: number;
	newestFirst?: boolean;
	/** How much of the stored item to read. */
	content: 'none' | 'payload' | 'all';
}

export async function listLetters(
	db: Session,
	filter: LetterFilter,
	page: Page,
): Promise<Letter[]> {
	const { sql, values } = filterSql(filter);
	const when = (wanted: boolean, column: string) => (wanted ? column : 'NULL');
	const letters = await db.query<Letter>(
		`SELECT id::float8, queue, status, class, severity, reason, message, status_code AS "statusCode",
			business_id AS "businessId", key_id AS key, scope, attempts, tries,
			CASE WHEN next_try_at = ${REQUESTED} THEN updated_at ELSE next_try_at END AS "nextTryAt",
			(next_try_at = ${REQUESTED}) IS TRUE AS "replayRequested",
			(safe_until > now()) IS TRUE AS "safeToRepeat", manual, workflow_id AS "workflowId",
			workflow_name AS "workflowName", execution_id AS "executionId", execution_url AS "executionUrl", node,
			created_at AS "createdAt", updated_at AS "updatedAt", closed_at AS "closedAt", history, actions,
			${when(page.content !== 'none', parsedSql('payload'))} AS payload,
			${when(page.content !== 'none', parsedSql('original_payload'))} AS "originalPayload",
			${when(page.content === 'all', 'files')} AS files
		FROM ${db.schema}.reliability_letters l WHERE ${sql}
		ORDER BY l.id ${page.newestFirst ? 'DESC' : ''} LIMIT $${values.length + 1}`,
		[...values, page.limit],
	);
	// Releases before 0.3.0 stored credential headers.
	for (const letter of letters) {
		letter.payload = redactHeaders(letter.payload);
		letter.originalPayload = redactHeaders(letter.originalPayload);
	}
	return letters;
}

const PAGE_SIZE = 1000;
const IDS_AT_ONCE = 100_000;

/**
 * Any number of letters, in pages of bounded size that are never empty. Their IDs are found first,
 * because with stale statistics Postgres would sort all that match again for every page.
 */
export async function* pagesOfLetters(
	db: Session,
	filter: LetterFilter,
	page: Page,
): AsyncGenerator<Letter[], undefined> {
	let cursor: LetterFilter = {};
	for (let left = page.limit; left > 0; left -= IDS_AT_ONCE) {
		const { sql, values } = filterSql({ ...filter, ...cursor });
		const found = await db.query<{ id: number; bytes: number }>(
			`SELECT id::float8, coalesce(${ITEM_BYTES}, 0) + coalesce(octet_length(original_payload), 0) AS bytes
			FROM ${db.schema}.reliability_letters l WHERE ${sql}
			ORDER BY l.id ${page.newestFirst ? 'DESC' : ''} LIMIT $${values.length + 1}`,
			[...values, Math.min(left, IDS_AT_ONCE)],
		);
		for (const part of bySize(found, ({ bytes }) => bytes).flatMap((all) =>
			chunk(all, PAGE_SIZE),
		)) {
			const ids = part.map(({ id }) => id);
			const letters = await listLetters(db, { ids }, { ...page, limit: PAGE_SIZE });
			if (letters.length > 0) yield letters;
		}
		if (found.length < IDS_AT_ONCE) return;
		cursor = { [page.newestFirst ? 'beforeId' : 'afterId']: found.at(-1)!.id };
	}
}

export async function lettersById(db: Session, ids: number[], content: Page['content']) {
	const pages = await Array.fromAsync(pagesOfLetters(db, { ids }, { limit: ids.length, content }));
	return new Map(pages.flat().map((letter) => [letter.id, letter]));
}

export interface QueueStatistics {
	queue: string;
	pending: number;
	/** The pending letters that will not be tried again by themselves. */
	waitingForPerson: number;
	inProgress: number;
	resolved: number;
	discarded: number;
	/** Of the oldest open letter. */
	oldestAgeSeconds: number | null;
	/** Whether a Dead Letter Trigger was heard on this queue in the last minute. */
	listening: boolean;
}

export async function queueStatistics(db: Session, queue?: string): Promise<QueueStatistics[]> {
	const total = (status: string, column = 'letters') =>
		`coalesce(sum(${column}) FILTER (WHERE status = '${status}'), 0)::float8`;
	return await db.query(
		`SELECT queue, ${total('pending')} AS pending, ${total('pending', 'letters - scheduled')} AS "waitingForPerson",
			${total('in_progress')} AS "inProgress", ${total('resolved')} AS resolved, ${total('discarded')} AS discarded,
			floor(extract(epoch FROM now() - min(oldest) FILTER (WHERE status IN ('pending', 'in_progress'))))::float8
				AS "oldestAgeSeconds",
			queue IN (${listeningSql(db.schema)}) AS listening
		FROM (
			SELECT queue, status, count(*) AS letters, count(next_try_at) AS scheduled, min(created_at) AS oldest
			FROM ${db.schema}.reliability_letters WHERE $1::text IS NULL OR queue = $1 GROUP BY queue, status
		) counts GROUP BY queue ORDER BY queue`,
		[queue],
	);
}
