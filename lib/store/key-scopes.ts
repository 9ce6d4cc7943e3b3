import { distinctSql } from './distinct.ts';
import type { Session } from './session.ts';

/** The scopes that have keys. */
export async function listScopes(db: Session, limit: number): Promise<string[]> {
	const scopes = distinctSql(`${db.schema}.reliability_keys`, 'scope');
	const rows = await db.query<{ value: string }>(`${scopes} LIMIT $1`, [limit]);
	return rows.map(({ value }) => value);
}
