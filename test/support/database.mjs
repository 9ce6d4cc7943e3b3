import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { afterAll, beforeEach } from 'vitest';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { sharedDatabase } from '../../lib/store/database.ts';
import { schemaScript } from '../../lib/store/migrate.ts';
import { connectionOf } from '../../scripts/runtime/database.mts';

/** The fields of a Reliability Postgres credential for a Postgres URL. */
export function credentialFor(address, fields = {}) {
	return { ...connectionOf(address), ...fields };
}

/** Nothing listens on port 1. */
export const downCredentials = {
	reliabilityPostgres: credentialFor('postgres://nobody:FAKE-db-password@127.0.0.1:1/none'),
};

let restrictedUrl;

/**
 * From now on, the package reaches its tables at this address, as a role that may only read and write a
 * schema which an administrator has prepared.
 */
export function restrictAccess(url) {
	restrictedUrl = url;
}

/** Gives each test of a file a schema of its own on the real Postgres. */
export function useDatabase() {
	const admin = new pg.Pool({ connectionString: process.env.TEST_DATABASE_URL, max: 2 });
	const store = {
		admin,
		/** Runs SQL as the administrator, with `$schema` standing for the test's schema. */
		sql: async (text, values) =>
			(await admin.query(text.replaceAll('$schema', store.schema), values)).rows,
		rows: (table) => store.sql(`SELECT * FROM $schema.reliability_${table} ORDER BY 1`),
		/** Lets time pass, by moving every stored instant back. */
		async advance(seconds) {
			const tables = await store.sql(
				`SELECT table_name, array_agg(column_name::text) AS names FROM information_schema.columns
				WHERE table_schema = $1 AND data_type = 'timestamp with time zone' GROUP BY 1`,
				[store.schema],
			);
			for (const { table_name, names } of tables) {
				const moves = names.map((name) => `"${name}" = "${name}" - make_interval(secs => $1)`);
				await store.sql(`UPDATE $schema.${table_name} SET ${moves}`, [seconds]);
			}
		},
	};
	const opened = [];
	beforeEach(async () => {
		await opened.pop()?.close();
		store.schema = `test_${randomUUID().replaceAll('-', '')}`;
		const address = restrictedUrl ?? process.env.TEST_DATABASE_URL;
		if (restrictedUrl) {
			const role = new URL(restrictedUrl).username;
			await admin.query(schemaScript(store.schema));
			await store.sql(`GRANT USAGE ON SCHEMA $schema TO ${role};
				GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA $schema TO ${role}`);
		}
		store.credential = credentialFor(address, { schema: store.schema });
		store.credentials = { reliabilityPostgres: store.credential };
		store.db = sharedDatabase(readDatabaseSettings(store.credential));
		opened.push(store.db);
		await store.db.query('SELECT');
	});
	afterAll(() => admin.end());
	return store;
}
