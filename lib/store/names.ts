import { distinctSql } from './distinct.ts';
import type { Session } from './session.ts';

const SOURCES = {
	queues: (schema: string) =>
		`${distinctSql(`${schema}.reliability_letters`, 'queue')} UNION SELECT queue FROM ${schema}.reliability_listeners`,
	circuits: (schema: string) => `SELECT name FROM ${schema}.reliability_circuits`,
	limiters: (schema: string) => `SELECT DISTINCT name FROM ${schema}.reliability_limiters`,
	jobs: (schema: string) => `SELECT name FROM ${schema}.reliability_jobs`,
};

export type NameKind = keyof typeof SOURCES;

/** The first names in use that contain `text`. */
export async function searchNames(db: Session, kind: NameKind, text: string): Promise<string[]> {
	const rows = await db.query<{ name: string }>(
		`SELECT name FROM (${SOURCES[kind](db.schema)}) names (name) WHERE strpos(name, $1) > 0 ORDER BY name LIMIT 200`,
		[text],
	);
	return rows.map(({ name }) => name);
}
