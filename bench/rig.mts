import { join } from 'node:path';
import once from 'lodash/once.js';
import pg from 'pg';
import { connectionOf, createDatabase } from '../scripts/runtime/database.mts';
import { startN8n, type N8nOptions } from '../scripts/runtime/n8n.mts';
import { installPackage } from '../scripts/runtime/package.mts';
import { startPostgres } from '../scripts/runtime/postgres.mts';
import { step } from '../scripts/runtime/progress.mts';
import { loadEngine } from './engine/engine.mts';
import type { Row } from './report.mts';
import { probed, probedEnvironment } from './server/probed.mts';
import { STOCK_SCHEMA } from './stock/tables.mts';

/** Postgres's defaults suit a small machine. With them, the largest batches would measure its disk. */
const POSTGRES_SIZES = { shared_buffers: '2GB', max_wal_size: '8GB' };

export interface Section {
	name: string;
	measure: (rig: Rig) => Promise<Row[]>;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Server = Awaited<ReturnType<Rig['server']>>;

function sqlOn(connectionString: string) {
	const pool = new pg.Pool({ connectionString });
	return async <T extends pg.QueryResultRow>(text: string, values?: unknown[]) =>
		(await pool.query<T>(text, values)).rows;
}

/** The package, one Postgres for everything, and n8n as a server or in this process on demand. */
export async function startRig({ rounds, source }: { rounds?: number; source?: string }) {
	const [nodesFolder, postgres] = await Promise.all([
		installPackage(source),
		startPostgres({ settings: { ...POSTGRES_SIZES, log_line_prefix: '%u ' } }),
	]);
	const packageFolder = join(nodesFolder, 'node_modules', 'n8n-nodes-reliability');
	const connection = connectionOf(postgres.url);
	const sql = sqlOn(postgres.url);
	await sql(STOCK_SCHEMA);

	async function startServer(env?: N8nOptions['env']) {
		const { url } = await createDatabase(postgres.url, 'n8n');
		const n8n = await step('Starting n8n', () => startN8n({ databaseUrl: url, nodesFolder, env }));
		const ours = { ...connection, schema: 'reliability' };
		return {
			...n8n,
			ours: await n8n.createCredential('reliabilityPostgres', ours),
			stock: await n8n.createCredential('postgres', connection),
			/** In n8n's own database. Polling it costs the contenders less than polling the API. */
			sql: sqlOn(url),
		};
	}

	return {
		postgres,
		connection,
		packageFolder,
		sql,
		/** How many rows `source`, the text after FROM, has. */
		count: async (source: string, values?: unknown[]) =>
			(await sql<{ count: number }>(`SELECT count(*)::int FROM ${source}`, values))[0]!.count,
		rounds: (usual: number) => rounds ?? usual,
		startServer,
		/** The n8n with default settings. */
		server: once(() => startServer()),
		probed: once(async () => probed(await startServer(probedEnvironment()), connection)),
		engine: once(() => loadEngine(packageFolder, connection)),
	};
}
