import {
	decideAction,
	missingLetter,
	type LetterAction,
	type LetterFacts,
} from '../policy/letter-action.ts';
import { Problem } from '../policy/problem.ts';
import { redact } from '../policy/redact.ts';
import { storable } from '../policy/text.ts';
import { CONFIRMED } from './confirmations.ts';
import type { Database } from './database.ts';
import { lockKeys } from './key-rows.ts';
import { REQUESTED, filterSql, type LetterFilter } from './letters.ts';
import { checkedSql, givenSql, isSql } from './lookup.ts';
import { bySize, columns, lines, linesSql, type Session } from './session.ts';

export interface ActionRequest {
	id: number;
	by: string;
	note?: string;
	/** For `edit`: the new payload, encoded. */
	payload?: string;
	/** The lease of the replay that is asking, if one is. */
	token?: string;
	/** Whether only that lease shows that the item is a replay of this letter. */
	requiresLease?: boolean;
}

const CLOSE = 'closed_at = now(), next_try_at = NULL, lease_token = NULL, lease_until = NULL';
const CLEAR = `class = CASE class WHEN 'unknown' THEN 'transient' ELSE class END`;
const REPLAY = `next_try_at = ${REQUESTED}`;

const LETTER_CHANGES: Record<Exclude<LetterAction, 'delete'>, string> = {
	replay: REPLAY,
	clear: `${CLEAR}, next_try_at = NULL`,
	clearAndReplay: `${CLEAR}, ${REPLAY}`,
	edit: 'original_payload = coalesce(original_payload, l.payload), payload = g.payload',
	resolve: `status = 'resolved', ${CLOSE}`,
	discard: `status = 'discarded', ${CLOSE}`,
};

const RELEASED = `state = 'released', in_doubt = false WHERE ${checkedSql(`state = 'uncertain'`)}`;
const RETAINED = `expires_at = now() + make_interval(secs => retention_seconds) WHERE ${checkedSql(`state IN ('released', 'uncertain')`)}`;

const KEY_CHANGES: Partial<Record<LetterAction, string>> = {
	clear: RELEASED,
	clearAndReplay: RELEASED,
	resolve: `${CONFIRMED} WHERE state <> 'confirmed'`,
	discard: `discarded = true, state = CASE state WHEN 'pending' THEN 'released' ELSE state END, payload = NULL,
		files = NULL, context = NULL, lease_until = NULL, expires_at = now() + make_interval(secs => retention_seconds)
		WHERE state <> 'confirmed'`,
	delete: RETAINED,
};

type Row = Omit<LetterFacts, 'busy'> & {
	subject: string;
	leaseToken: string | null;
	open: boolean;
	manual: boolean;
	payloadBytes: number | null;
};

/** `size` is how much its statement must send or copy for it. */
type Change = ActionRequest & { size: number };

async function apply(tx: Session, action: LetterAction, requests: Change[], subjects: string[]) {
	if (requests.length === 0) return;
	const letters = `${tx.schema}.reliability_letters l`;
	if (action === 'delete') {
		await tx.query(`DELETE FROM ${letters} WHERE id = ANY($1::bigint[])`, [
			requests.map(({ id }) => id),
		]);
	} else {
		for (const part of bySize(requests, ({ size }) => size))
			await tx.query(
				`UPDATE ${letters} SET ${LETTER_CHANGES[action]}, updated_at = now(), actions = actions || jsonb_strip_nulls(
				jsonb_build_object('action', $5::text, 'by', g.actor, 'at', now(), 'note', g.note)
			)
			FROM ${givenSql('$1::bigint[]', '$2::text[]', '$3::text[]', linesSql('$4'))} g (id, actor, note, payload)
			WHERE ${isSql('l.id', 'g.id')}`,
				[
					...columns(
						part,
						(r) => r.id,
						(r) => storable(r.by, 200),
						(r) => (r.note ? redact(r.note, 2000) : null),
					),
					lines(part, (r) => r.payload),
					action,
				],
			);
	}
	const keyChange = KEY_CHANGES[action];
	if (keyChange && subjects.length > 0) {
		await tx.query(
			`UPDATE ${tx.schema}.reliability_keys k SET ${keyChange} AND id = ANY($1::uuid[])`,
			[subjects],
		);
	}
}

/** Acts on letters and their keys at once. For each request: applied, already done, or why not. */
export async function actOnLetters(
	db: Database,
	action: LetterAction,
	requests: ActionRequest[],
): Promise<Array<'apply' | 'done' | Problem>> {
	if (requests.length === 0) return [];
	return await db.transaction(async (tx) => {
		const read = (lock: string) =>
			tx.query<Row>(
				`SELECT id::float8, subject, status, class, lease_token AS "leaseToken", closed_at IS NULL AS open, manual,
					(safe_until > now()) IS TRUE AS safe, payload IS NOT NULL AS "hasPayload",
					(next_try_at = ${REQUESTED}) IS TRUE AS requested, octet_length(payload) AS "payloadBytes"
				FROM ${tx.schema}.reliability_letters l WHERE id = ANY($1::bigint[]) ORDER BY l.id ${lock}`,
				[requests.map(({ id }) => id)],
			);
		const keys = await lockKeys(
			tx,
			(await read('')).map(({ subject }) => subject),
		);
		const rows = new Map((await read('FOR UPDATE')).map((row) => [row.id, row]));

		const applied = new Map<number, Change>();
		const verdicts = requests.map((request) => {
			const row = rows.get(request.id);
			if (!row) return missingLetter(request.id);
			if (request.requiresLease && row.open && request.token !== row.leaseToken)
				return new Problem(
					`The item is not a running replay of letter ${row.id}`,
					"Enter the letter's ID in 'Letter ID' to act on it",
				);
			const busy = row.status === 'in_progress' || keys.get(row.subject)?.state === 'pending';
			const verdict = decideAction(action, { ...row, busy }, request.token === row.leaseToken);
			// An edit also copies the payload that it replaces.
			const size = request.payload ? request.payload.length + (row.payloadBytes ?? 0) : 0;
			if (verdict === 'apply') applied.set(row.id, { ...request, size });
			return verdict;
		});
		// Discarding a test from the editor says nothing about the real order with the same ID.
		const open = [...applied.keys()]
			.map((id) => rows.get(id)!)
			.filter((row) => row.open && !(row.manual && action === 'discard'));
		await apply(
			tx,
			action,
			[...applied.values()],
			open.map(({ subject }) => subject),
		);
		return verdicts;
	});
}

export const MAX_LETTERS_PER_ACTION = 10_000;

/** The oldest letters under a filter that an action would change, so that repeated calls move on. */
export async function lettersFor(
	db: Session,
	action: LetterAction,
	filter: LetterFilter,
	limit: number,
): Promise<number[]> {
	const replayable = `status = 'pending' AND payload IS NOT NULL AND next_try_at IS DISTINCT FROM ${REQUESTED}`;
	const eligible: Partial<Record<LetterAction, string>> = {
		replay: `${replayable} AND (class <> 'unknown' OR safe_until > now())`,
		clearAndReplay: replayable,
		clear: `status = 'pending' AND class = 'unknown'`,
		delete: `status <> 'in_progress'`,
	};
	const { sql, values } = filterSql(filter);
	const rows = await db.query<{ id: number }>(
		`SELECT id::float8 FROM ${db.schema}.reliability_letters l
		WHERE ${sql} AND ${eligible[action] ?? `status = 'pending'`} ORDER BY l.id LIMIT $${values.length + 1}`,
		[...values, Math.min(limit, MAX_LETTERS_PER_ACTION)],
	);
	return rows.map(({ id }) => id);
}
