import type { StoredContext } from '../core/dead-letter/replay-context.ts';
import type { JsonObject } from '../policy/json.ts';
import { RETRY_MINUTES } from '../policy/letter.ts';
import { REQUESTED } from './letters.ts';
import { buildAcceptsLetterSql, type Consumer } from './listeners.ts';
import { checkedSql } from './lookup.ts';
import { parsedSql } from './parsed.ts';
import { ITEM_BYTES, type Session } from './session.ts';

export interface LeasedLetter {
	id: number;
	payload: JsonObject;
	originalPayload: JsonObject | null;
	files: string | null;
	context: StoredContext | null;
	queue: string;
	tries: number;
	/** The letter's own key, where it has one. */
	key: string | null;
	scope: string | null;
}

export interface Lease {
	token: string;
	seconds: number;
	/** Whether the replay passes a Claim, whose key then records what work was begun. */
	guarded: boolean;
	requestedOnly: boolean;
}

const BATCH_BYTES = 32 * 1024 * 1024;

/** Leases a queue's due letters to one replayer: requested ones first, then those due longest. */
export async function leaseLetters(
	db: Session,
	{ queue, workflowId, scopes }: Omit<Consumer, 'id'>,
	limit: number,
	lease: Lease,
): Promise<LeasedLetter[]> {
	const letters = await db.query<LeasedLetter>(
		`WITH due AS (
			SELECT id, next_try_at, ${ITEM_BYTES} AS bytes
			FROM ${db.schema}.reliability_letters l
			WHERE queue = $1 AND status = 'pending' AND next_try_at <= ${lease.requestedOnly ? REQUESTED : 'now()'}
				AND (class <> 'unknown' OR safe_until > now()) AND ${buildAcceptsLetterSql('$6::text', '$7::text[]')}
				AND (SELECT state FROM ${db.schema}.reliability_keys WHERE id = l.subject) IS DISTINCT FROM 'pending'
			ORDER BY next_try_at, id LIMIT $2 FOR UPDATE SKIP LOCKED
		), sized AS (
			SELECT id, sum(bytes) OVER (ORDER BY next_try_at, id) - bytes AS bytes_before FROM due
		)
		UPDATE ${db.schema}.reliability_letters l
		SET status = 'in_progress', lease_token = $3, lease_until = now() + make_interval(secs => $4),
			guarded = $5, updated_at = now()
		WHERE id = ANY(ARRAY(SELECT id FROM sized WHERE bytes_before < ${BATCH_BYTES}))
		RETURNING id::float8, queue, tries, ${parsedSql('payload')} AS payload, files, context, scope,
			CASE WHEN context IS NOT NULL THEN ${parsedSql('original_payload')} END AS "originalPayload",
			CASE WHEN subject = key_id THEN key_id END AS key`,
		[queue, limit, lease.token, lease.seconds, lease.guarded, workflowId, scopes],
	);
	return letters.sort((a, b) => a.id - b.id);
}

export async function renewLetters(
	db: Session,
	ids: number[],
	token: string,
	seconds: number,
): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_letters SET lease_until = now() + make_interval(secs => $3)
		WHERE id IN (
			SELECT id FROM ${db.schema}.reliability_letters
			WHERE id = ANY($1::bigint[]) AND lease_token = $2 FOR UPDATE SKIP LOCKED
		)`,
		[ids, token, seconds],
	);
}

/** SQL for how many of letter `l`'s latest replays were lost in a row. */
const LOST_IN_A_ROW = `jsonb_array_length(l.history) - (
	SELECT coalesce(max(place), 0) FROM jsonb_array_elements(l.history) WITH ORDINALITY h (attempt, place)
	WHERE attempt ->> 'reason' <> 'replay_lost'
)`;

/**
 * Takes back letters that their replay left unsettled. One whose key is pending is left to that claim.
 * Behind a Claim no work was begun; without one, it may have happened.
 *
 * Lost replays have a schedule of their own. While n8n cannot run executions, one is lost with every
 * lease, which would use up all tries in minutes. It still ends, in case the letter causes the crashes.
 */
async function takeBack(
	db: Session,
	condition: string,
	values: unknown[],
	lost: boolean,
): Promise<number> {
	const [reason, message] = lost
		? ['replay_lost', 'The replay fell silent, and may have crashed']
		: ['replay_not_settled', 'The replay ended without Confirm, Resolve or Dead Letter Write'];
	const kind = `CASE WHEN guarded THEN class ELSE 'unknown' END`;
	const minutes = lost
		? `(ARRAY[0, ${RETRY_MINUTES.join()}])[${LOST_IN_A_ROW} + 1]`
		: `(ARRAY[${RETRY_MINUTES.join()}])[tries + 2]`;
	const rows = await db.query(
		`UPDATE ${db.schema}.reliability_letters l
		SET status = 'pending', class = ${kind}, safe_until = CASE WHEN guarded THEN safe_until END, lease_token = NULL, lease_until = NULL, updated_at = now(),
			tries = tries + CASE WHEN ${lost} AND guarded THEN 0 ELSE 1 END,
			next_try_at = (
				SELECT CASE
					WHEN wait IS NULL OR (kind = 'unknown' AND (guarded AND safe_until > now()) IS NOT TRUE) THEN NULL
					WHEN wait = interval '0' THEN next_try_at
					WHEN ${lost} OR (kind <> 'permanent' AND NOT manual) THEN now() + wait
				END FROM (SELECT ${kind} AS kind, ${minutes} * interval '1 minute' AS wait) verdict
			),
			history = history || jsonb_build_object('at', now(), 'class', ${kind}, 'reason', '${reason}', 'message', '${message}')
		WHERE id = ANY(ARRAY(
			SELECT id FROM ${db.schema}.reliability_letters l
			WHERE (SELECT state FROM ${db.schema}.reliability_keys WHERE id = l.subject) IS DISTINCT FROM 'pending'
				AND ${condition} FOR UPDATE SKIP LOCKED
		)) RETURNING 1`,
		values,
	);
	return rows.length;
}

export async function endReplay(
	db: Session,
	ids: number[],
	token: string,
	lost: boolean,
): Promise<void> {
	const leased = checkedSql(`status = 'in_progress' AND lease_token = $2`);
	await takeBack(db, `id = ANY($1::bigint[]) AND ${leased}`, [ids, token], lost);
}

/** Gives back letters for which a replay did nothing, with their class, their tries and their schedule. */
export async function returnLetters(db: Session, ids: number[], token: string): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_letters SET status = 'pending', lease_token = NULL, lease_until = NULL
		WHERE id = ANY($1::bigint[]) AND lease_token = $2`,
		[ids, token],
	);
}

/** Records that an unguarded replay reached no effect for these letters, so that it leaves no doubt. */
export async function markReplayHarmless(db: Session, ids: number[], token: string): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_letters SET guarded = true WHERE id = ANY($1::bigint[]) AND lease_token = $2`,
		[ids, token],
	);
}

export async function recoverExpiredReplays(db: Session, limit: number): Promise<number> {
	return await takeBack(
		db,
		`status = 'in_progress' AND lease_until <= now() LIMIT $1`,
		[limit],
		true,
	);
}

/** Letters whose safe window closed before their turn came wait for a person. */
export async function parkUnsafeLetters(db: Session, limit: number): Promise<number> {
	const rows = await db.query(
		`UPDATE ${db.schema}.reliability_letters SET next_try_at = NULL, updated_at = now() WHERE id = ANY(ARRAY(
			SELECT id FROM ${db.schema}.reliability_letters
			WHERE status = 'pending' AND class = 'unknown' AND next_try_at IS NOT NULL AND safe_until <= now()
			LIMIT $1 FOR UPDATE SKIP LOCKED
		)) RETURNING 1`,
		[limit],
	);
	return rows.length;
}
