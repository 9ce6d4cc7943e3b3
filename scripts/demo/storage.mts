import pg from 'pg';
import { startPglite } from '../runtime/pglite.mts';
import { step } from '../runtime/progress.mts';

/** Not the package's default, so the demo never replays real letters at the mock vendor. */
export const SCHEMA = 'reliability_demo';
const N8N_SCHEMA = `${SCHEMA}_n8n`;

/** Empties the demo's two schemas, and keeps a second demo out of them until this one ends. */
async function takeOver(url: string) {
	if (!/^postgres(ql)?:\/\//i.test(url)) {
		throw new Error('DATABASE_URL must look like postgres://user:password@host:5432/database');
	}
	const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 });
	// Losing this connection only loses the lock.
	client.on('error', () => {});
	try {
		await client.connect();
		const { rows } = await client.query<{ mine: boolean }>(
			'SELECT pg_try_advisory_lock(hashtext($1)) AS mine',
			[SCHEMA],
		);
		if (!rows[0]?.mine) throw new Error('another "npm start" is using it');
		await client.query(`DROP SCHEMA IF EXISTS ${SCHEMA}, ${N8N_SCHEMA} CASCADE`);
		await client.query(`CREATE SCHEMA ${N8N_SCHEMA}`);
	} catch (cause) {
		// A refusal on each of a host's addresses has a code and no message.
		const { message, code } = cause as NodeJS.ErrnoException;
		throw new Error(`Cannot use the database in DATABASE_URL: ${message || code}`, { cause });
	}
}

/** The database for both n8n and the package, and what n8n must be told about it. */
export async function openStorage(url = process.env.DATABASE_URL?.trim()) {
	if (!url) return { url: (await step('Starting an embedded Postgres', startPglite)).url, env: {} };
	await step(`Emptying the schemas ${SCHEMA} and ${N8N_SCHEMA} in DATABASE_URL`, () =>
		takeOver(url),
	);
	return { url, env: { DB_POSTGRESDB_SCHEMA: N8N_SCHEMA } };
}
