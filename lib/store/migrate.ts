import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../policy/problem.ts';
import { codeOf } from './explain.ts';
import { MIGRATIONS } from './migrations/list.ts';
import type { Migration } from './migrations/migration.ts';
import type { Session } from './session.ts';

function ledgerSql(schema: string): string {
	return `CREATE TABLE ${schema}.reliability_migrations (
	id integer PRIMARY KEY,
	breaking boolean NOT NULL,
	applied_at timestamptz NOT NULL DEFAULT now()
);`;
}

export function getLedgerInsertSql(schema: string, { id, breaking }: Migration): string {
	return `INSERT INTO ${schema}.reliability_migrations (id, breaking) VALUES (${id}, ${breaking});`;
}

/** A migration as statements for one transaction. For a background migration, they block writes. */
function migrationSql(schema: string, migration: Migration): string {
	const statements =
		'sql' in migration
			? [migration.sql(schema).trim()]
			: [
					`${migration.backfill(schema, 'ALL').trim()};`,
					...migration.indexes.map(
						({ name, table, definition }) =>
							`CREATE INDEX IF NOT EXISTS ${name} ON ${schema}.${table} ${definition};`,
					),
				];
	return [...statements, getLedgerInsertSql(schema, migration)].join('\n');
}

/** A script for an administrator. It applies only what is missing, so it also serves for upgrades. */
export function schemaScript(schema: string): string {
	const steps = MIGRATIONS.map(
		(migration) => `DO $migration$ BEGIN
IF NOT EXISTS (SELECT FROM ${schema}.reliability_migrations WHERE id = ${migration.id}) THEN
${migrationSql(schema, migration)}
END IF;
END $migration$;`,
	);
	const ledger = ledgerSql(schema).replace('TABLE', 'TABLE IF NOT EXISTS');
	return ['BEGIN;', `CREATE SCHEMA IF NOT EXISTS ${schema};`, ledger, ...steps, 'COMMIT;\n'].join(
		'\n\n',
	);
}

/** What the schema still needs. It only reads, so a restricted role can ask. */
export async function findMissingMigrations(session: Session, schemaName: string) {
	const { schema } = session;
	const [found] = await session.query<{ ledger: boolean }>(
		`SELECT EXISTS (
			SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'reliability_migrations'
		) AS ledger FROM pg_namespace n WHERE nspname = $1`,
		[schemaName],
	);
	const applied = found?.ledger
		? await session.query<{ id: number; breaking: boolean }>(
				`SELECT id, breaking FROM ${schema}.reliability_migrations`,
			)
		: [];
	if (applied.some(({ id, breaking }) => breaking && !MIGRATIONS.some((m) => m.id === id))) {
		throw new Problem(
			'The tables were upgraded by a newer release of n8n-nodes-reliability',
			'Update the package on this n8n process and restart it',
		);
	}
	return {
		setupSql: [
			...(found ? [] : [`CREATE SCHEMA ${schema};`]),
			...(found?.ledger ? [] : [ledgerSql(schema)]),
		],
		migrations: MIGRATIONS.filter(({ id }) => !applied.some((row) => row.id === id)),
		isEmpty: applied.length === 0,
	};
}

export const getLockName = (schemaName: string) => `n8n-nodes-reliability ${schemaName}`;

const LOCK_NOT_AVAILABLE = '55P03';
const LOCK_ATTEMPTS = 10;

/**
 * Creates the tables, or applies the schema migrations. Of several processes that race, one does the
 * work. `session` must have no query timeout.
 */
export async function migrate(session: Session, schemaName: string): Promise<void> {
	for (let attempt = 1; ; attempt++) {
		await session.query(
			`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'; SET LOCAL statement_timeout = 0`,
		);
		await session.query('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [
			getLockName(schemaName),
		]);
		// While ALTER TABLE waits for a lock, as behind pg_dump, the claims of other processes queue behind it.
		await session.query(`SET LOCAL lock_timeout = '500ms'`);
		try {
			const { setupSql, migrations, isEmpty } = await findMissingMigrations(session, schemaName);
			const due = migrations.filter((migration) => isEmpty || 'sql' in migration);
			for (const sql of [
				...setupSql,
				...due.map((migration) => migrationSql(session.schema, migration)),
			])
				await session.query(sql);
			await session.query('COMMIT');
			return;
		} catch (error) {
			if (codeOf(error) !== LOCK_NOT_AVAILABLE || attempt === LOCK_ATTEMPTS) throw error;
			await session.query('ROLLBACK');
			await sleep(1000);
		}
	}
}
