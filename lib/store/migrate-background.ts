import { findMissingMigrations, getLockName, getLedgerInsertSql } from './migrate.ts';
import type { BackgroundMigration } from './migrations/migration.ts';
import type { Session } from './session.ts';

const BACKFILL_ROWS = 2000;

/** Runs `work` on a connection of its own, which has no query timeout. */
export type WithConnection = (work: (session: Session) => Promise<void>) => Promise<void>;

async function applyMigration(session: Session, migration: BackgroundMigration): Promise<void> {
	const { schema } = session;
	const backfillSql = `${migration.backfill(schema, BACKFILL_ROWS)} RETURNING 1`;
	while ((await session.query(backfillSql)).length > 0);
	for (const { name, table, definition } of migration.indexes) {
		const [index] = await session.query<{ isValid: boolean }>(
			`SELECT indisvalid AS "isValid" FROM pg_index WHERE indexrelid = to_regclass($1)`,
			[`${schema}.${name}`],
		);
		if (index?.isValid) continue;
		// An interrupted build leaves an invalid index.
		if (index) await session.query(`DROP INDEX CONCURRENTLY ${schema}.${name}`);
		await session.query(`CREATE INDEX CONCURRENTLY ${name} ON ${schema}.${table} ${definition}`);
	}
	await session.query(getLedgerInsertSql(schema, migration));
}

/**
 * Applies the background migrations, unless another process is doing so. CREATE INDEX CONCURRENTLY cannot
 * run in a transaction, and a session lock does not work through PgBouncer, so a second connection holds the lock.
 */
export async function migrateInBackground(
	withConnection: WithConnection,
	schemaName: string,
): Promise<void> {
	await withConnection(async (guard) => {
		await guard.query(
			'BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0',
		);
		const [lock] = await guard.query<{ isAcquired: boolean }>(
			'SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0)) AS "isAcquired"',
			[`${getLockName(schemaName)} background`],
		);
		if (!lock!.isAcquired) return;
		// A statement's snapshot lasts until the next one, and the index build would wait for it.
		await guard.query('SELECT');
		await withConnection(async (session) => {
			for (const migration of (await findMissingMigrations(session, schemaName)).migrations) {
				if ('indexes' in migration) await applyMigration(session, migration);
			}
		});
	});
}
