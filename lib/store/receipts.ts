import { storable } from '../policy/text.ts';
import { pruneRows } from './prune.ts';
import type { Session } from './session.ts';

/** The record of one click in the dashboard. It is written first, so that the click acts once. */
export interface Receipt {
	id: string;
	at: Date;
	actor: string;
	action: string;
	/** Null while the action runs, or if it was cut short. */
	outcome: string | null;
	refused: boolean;
}

const RECEIPT = 'id, at, actor, action, outcome, refused';

/** False if this click has been seen before. */
export async function openReceipt(
	db: Session,
	{ id, actor, action }: Pick<Receipt, 'id' | 'actor' | 'action'>,
): Promise<boolean> {
	const rows = await db.query(
		`INSERT INTO ${db.schema}.reliability_receipts (id, actor, action) VALUES ($1, $2, $3)
		ON CONFLICT DO NOTHING RETURNING 1`,
		[id, storable(actor, 200), action],
	);
	return rows.length > 0;
}

export async function closeReceipt(
	db: Session,
	id: string,
	end: { outcome: string; refused?: boolean; letters?: number[] },
): Promise<void> {
	await db.query(
		`UPDATE ${db.schema}.reliability_receipts SET outcome = $2, refused = $3, letters = $4 WHERE id = $1`,
		[id, storable(end.outcome, 1000), end.refused ?? false, end.letters],
	);
}

/** `letters` are those of a bulk replay. */
export async function getReceipt(db: Session, id: string) {
	const [receipt] = await db.query<Receipt & { letters: number[] | null; abandoned: boolean }>(
		`SELECT ${RECEIPT}, letters::float8[], outcome IS NULL AND at < now() - interval '1 minute' AS abandoned
		FROM ${db.schema}.reliability_receipts WHERE id = $1`,
		[id],
	);
	return receipt;
}

/** The latest actions that were not refused. */
export async function listReceipts(db: Session, page: { limit: number; offset?: number }) {
	return await db.query<Receipt & { hasProgress: boolean }>(
		`SELECT ${RECEIPT}, letters IS NOT NULL AS "hasProgress" FROM ${db.schema}.reliability_receipts
		WHERE NOT refused ORDER BY at DESC LIMIT $1 OFFSET $2`,
		[page.limit, page.offset ?? 0],
	);
}

export function pruneReceipts(db: Session, limit: number): Promise<number> {
	return pruneRows(db, 'reliability_receipts', `at <= now() - interval '90 days'`, limit);
}
