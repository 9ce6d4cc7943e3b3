import { randomBytes } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';

/** The parts of a Postgres URL, under the names that the Postgres credential gives them. */
export function connectionOf(url: string) {
	const { host, port, user, password, database, ssl } = new pg.Client(url);
	const tls = ssl as boolean | ConnectionOptions;
	const { ca, rejectUnauthorized } = typeof tls === 'object' ? tls : ({} as ConnectionOptions);
	return {
		...{ host, port, user, password, database },
		ssl: tls ? 'require' : 'disable',
		...(rejectUnauthorized === false && { allowUnauthorizedCerts: true }),
		...(typeof ca === 'string' && { caCertificate: ca }),
	};
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query<Row extends pg.QueryResultRow>(
	url: string,
	text: string,
	values?: unknown[],
) {
	const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 });
	// The query rejects with the same error, which would otherwise also end this process.
	client.on('error', () => {});
	await client.connect();
	try {
		return (await client.query<Row>(text, values)).rows;
	} finally {
		await client.end();
	}
}

export const answers = (url: string) =>
	query(url, 'SELECT 1').then(
		() => true,
		() => false,
	);

/** A new, empty database on the server at `serverUrl`. */
export async function createDatabase(serverUrl: string, prefix: string) {
	const name = `${prefix}_${randomBytes(6).toString('hex')}`;
	const quoted = pg.escapeIdentifier(name);
	await query(serverUrl, `CREATE DATABASE ${quoted}`);
	const url = new URL(serverUrl);
	url.pathname = name;
	return {
		url: url.href,
		drop: async () => void (await query(serverUrl, `DROP DATABASE ${quoted} WITH (FORCE)`)),
	};
}
