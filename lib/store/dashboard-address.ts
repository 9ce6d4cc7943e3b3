import type { Session } from './session.ts';

/** Tells alerts where to link. Unless it is `preferred`, the address only fills a gap. */
export async function recordDashboardUrl(
	db: Session,
	url: string,
	preferred: boolean,
): Promise<void> {
	await db.query(
		`INSERT INTO ${db.schema}.reliability_settings AS s (name, value) VALUES ('dashboard_url', $1)
		ON CONFLICT (name) DO UPDATE SET value = $1 WHERE $2 AND s.value <> $1`,
		[url, preferred],
	);
}

export async function forgetDashboardUrl(db: Session, url: string): Promise<void> {
	await db.query(
		`DELETE FROM ${db.schema}.reliability_settings WHERE name = 'dashboard_url' AND value = $1`,
		[url],
	);
}

/** SQL for the address that a Reliability Dashboard has recorded, or null. */
export const dashboardUrlSql = (schema: string) =>
	`(SELECT value FROM ${schema}.reliability_settings WHERE name = 'dashboard_url')`;
