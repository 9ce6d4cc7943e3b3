import type { EarlierItem } from '../core/dead-letter/replay-context.ts';
import { parsedSql } from './parsed.ts';
import { bySize, columns, lines, linesSql, type Session } from './session.ts';

/** Items of an earlier node that claims and letters refer to from their `context`. */
export interface Snapshot {
	id: string;
	length: number;
	read: () => Promise<string>;
}

export async function insertSnapshots(db: Session, snapshots: Snapshot[]): Promise<void> {
	for (const part of bySize(snapshots, ({ length }) => length)) {
		const contents: string[] = [];
		for (const { read } of part) contents.push(await read());
		await db.query(
			`INSERT INTO ${db.schema}.reliability_snapshots (id, items)
			SELECT * FROM unnest($1::uuid[], ${linesSql('$2')}) ON CONFLICT DO NOTHING`,
			[...columns(part, ({ id }) => id), lines(contents, (content) => content)],
		);
	}
}

export async function readSnapshots(
	db: Session,
	ids: string[],
): Promise<Map<string, EarlierItem[]>> {
	if (ids.length === 0) return new Map();
	const rows = await db.query<{ id: string; items: EarlierItem[] }>(
		`SELECT id, ${parsedSql('items')} AS items FROM ${db.schema}.reliability_snapshots WHERE id = ANY($1::uuid[])`,
		[ids],
	);
	return new Map(rows.map(({ id, items }) => [id, items]));
}

/** Deletes snapshots that nothing refers to. The others are checked again after a day. */
export async function pruneSnapshots(db: Session, limit: number): Promise<number> {
	// One statement sees a reference either on the key or on the letter that it has moved to.
	const isReferencedIn = (table: string) =>
		`EXISTS (SELECT FROM ${db.schema}.${table} WHERE context ? 'snapshots' AND context -> 'snapshots' ? s.id::text OFFSET 0)`;
	const [row] = await db.query<{ count: number }>(
		`WITH due AS (
			SELECT id, ${isReferencedIn('reliability_keys')} OR ${isReferencedIn('reliability_letters')} AS kept
			FROM ${db.schema}.reliability_snapshots s WHERE check_at <= now()
			ORDER BY check_at LIMIT $1 FOR UPDATE SKIP LOCKED
		), deleted AS (
			DELETE FROM ${db.schema}.reliability_snapshots WHERE id = ANY(ARRAY(SELECT id FROM due WHERE NOT kept))
		), postponed AS (
			UPDATE ${db.schema}.reliability_snapshots SET check_at = now() + interval '1 day'
			WHERE id = ANY(ARRAY(SELECT id FROM due WHERE kept))
		) SELECT count(*)::int FROM due`,
		[limit],
	);
	return row!.count;
}
