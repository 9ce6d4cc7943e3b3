import type { Database } from './database.ts';
import { lockKeys, type KeyRow } from './key-rows.ts';
import { resolvedSql } from './letter-writes.ts';
import { checkedSql, givenSql, isSql } from './lookup.ts';
import { columns, type Session } from './session.ts';

export interface Confirmation {
	id: string;
	/** Absent when the user named the key, which confirms it whoever holds it. */
	token?: string;
	/** Whether the item has passed the letter of its own failure, and succeeded after it. */
	afterLetter?: boolean;
	destinationId?: string;
	result?: string;
}

/** SQL that makes key `k` confirmed and drops its item. */
export const CONFIRMED = `state = 'confirmed', payload = NULL, files = NULL, context = NULL, lease_until = NULL, in_doubt = false,
	settled_at = now(), expires_at = now() + make_interval(secs => k.retention_seconds)`;

async function confirmWhere(
	db: Session,
	given: Confirmation[],
	by: string,
	condition: string,
): Promise<string[]> {
	if (given.length === 0) return [];
	const rows = await db.query<{ id: string }>(
		`WITH locked AS (
			SELECT g.id, g.destination_id, g.result
			FROM ${givenSql('$1::uuid[]', '$2::uuid[]', '$3::text[]', '$4::text[]')} g (id, token, destination_id, result)
			JOIN ${db.schema}.reliability_keys k ON ${isSql('k.id', 'g.id')}
			WHERE ${checkedSql(condition)} ORDER BY g.id FOR UPDATE OF k
		), confirmed AS (
			UPDATE ${db.schema}.reliability_keys k
			SET ${CONFIRMED}, destination_id = locked.destination_id, result = locked.result
			FROM locked WHERE ${isSql('k.id', 'locked.id')} RETURNING k.id
		), resolved AS (
			UPDATE ${db.schema}.reliability_letters l SET ${resolvedSql('$5::text')}
			WHERE subject = ANY(ARRAY(TABLE confirmed)) AND closed_at IS NULL
		)
		SELECT id FROM confirmed`,
		[
			...columns(
				given,
				(c) => c.id,
				(c) => c.token,
				(c) => c.destinationId,
				(c) => c.result,
			),
			by,
		],
	);
	return rows.map(({ id }) => id);
}

/** `reported`: another part of the same item failed, and its letter must stay open. */
export type Refusal =
	{ refused: 'missing' } | { refused: 'taken_over' | 'reported'; state: KeyRow['state'] };

function refusalOf(
	{ token, afterLetter }: Confirmation,
	row: KeyRow | undefined,
): Refusal | undefined {
	if (!row) return { refused: 'missing' };
	if (token === undefined) return undefined;
	if (row.token !== token) return { refused: 'taken_over', state: row.state };
	if (row.reported && !afterLetter && row.state !== 'confirmed')
		return { refused: 'reported', state: row.state };
	return undefined;
}

/** Keys are confirmed independently, so from this many on two connections take half each. */
const SHARED_FROM = 2000;

/** Confirms keys and resolves their letters. Returns, for each, why it was refused, if it was. */
export async function confirmKeys(
	db: Database,
	confirmations: Confirmation[],
	by: string,
): Promise<Array<Refusal | undefined>> {
	if (confirmations.length === 0) return [];
	const pending = `k.state = 'pending' AND k.token = g.token`;
	const parts = Map.groupBy(
		confirmations,
		({ id }) => confirmations.length >= SHARED_FROM && id < '8',
	);
	const confirmed = await Promise.all(
		parts.values().map((part) => confirmWhere(db, part, by, pending)),
	);
	const onTime = new Set(confirmed.flat());
	const late = confirmations.filter(({ id }) => !onTime.has(id));
	if (late.length === 0) return confirmations.map(() => undefined);

	// Recovery may be writing a letter for a late one right now, which only a lock brings into view.
	const rows = await db.transaction(async (tx) => {
		const locked = await lockKeys(
			tx,
			late.map(({ id }) => id),
		);
		const accepted = late.filter((each) => !refusalOf(each, locked.get(each.id)));
		await confirmWhere(tx, accepted, by, `k.state <> 'confirmed'`);
		return locked;
	});
	return confirmations.map((each) =>
		onTime.has(each.id) ? undefined : refusalOf(each, rows.get(each.id)),
	);
}
