import type { ConnectionOptions } from 'node:tls';
import {
	Client,
	Pool,
	escapeIdentifier,
	type ClientBase,
	type ClientConfig,
	type PoolClient,
} from 'pg';
import { stableId } from '../policy/identifier.ts';
import type { Problem } from '../policy/problem.ts';
import { beginSql } from './begin.ts';
import { codeOf, explain } from './explain.ts';
import { migrateInBackground } from './migrate-background.ts';
import { findMissingMigrations, migrate } from './migrate.ts';
import { parsers } from './parsed.ts';
import type { Session } from './session.ts';
import { TunnelSocket, type OpenChannel } from './tunnel.ts';

export interface DatabaseSettings {
	host: string;
	port: number;
	database: string;
	user: string;
	password: string;
	ssl: false | ConnectionOptions;
	schema: string;
	maxConnections: number;
	/** `id` tells one tunnel's settings from another's. */
	tunnel?: { id: string; open: OpenChannel };
}

const CONNECT_TIMEOUT_MS = 8_000;
const QUERY_TIMEOUT_MS = 20_000;
/** Long, because a burst of executions queues for the few connections while n8n is busy. */
const QUEUE_TIMEOUT_MS = 60_000;
const IDLE_TIMEOUT_MS = 5_000;
/** How soon a running process notices that a newer release has changed the tables. */
const VERSION_CHECK_MS = 60_000;

const DEADLOCK = '40P01';
const UNDEFINED_TABLE = '42P01';

/** One credential's pool. Every fault leaves as a Problem, and the tables are there before any query. */
export class Database implements Session {
	readonly schema: string;
	readonly #schemaName: string;
	readonly #pool: Pool;
	readonly #config: ClientConfig;
	readonly #lastRun = new Map<string, number>();
	#ready?: Promise<void>;
	#readyAt = 0;
	#begin?: string;
	#isMigratingInBackground = false;
	#backgroundError?: Problem;

	constructor({ schema, maxConnections, tunnel, password, ...address }: DatabaseSettings) {
		this.schema = escapeIdentifier(schema);
		this.#schemaName = schema;
		const config: ClientConfig = (this.#config = {
			...address,
			// A function keeps pg from filling an empty password from n8n's own environment.
			password: () => password,
			application_name: 'n8n-nodes-reliability',
			connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
			query_timeout: QUERY_TIMEOUT_MS,
			keepAlive: true,
			types: parsers,
			...(tunnel && { stream: () => new TunnelSocket(tunnel.open) }),
		});
		this.#pool = new Pool({
			max: maxConnections,
			connectionTimeoutMillis: QUEUE_TIMEOUT_MS,
			idleTimeoutMillis: IDLE_TIMEOUT_MS,
			allowExitOnIdle: true,
			Client: class extends Client {
				constructor() {
					super(config);
					// Unheard, a lost connection would end the process. Its query is rejected anyway.
					this.on('error', () => {});
				}
			},
		});
		this.#pool.on('error', () => {});
	}

	async query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
		return await this.#run((session) => session.query<Row>(text, values));
	}

	/** Runs `work` atomically. It runs again after a deadlock, so it must keep no state outside. */
	async transaction<T>(work: (session: Session) => Promise<T>): Promise<T> {
		return await this.#run(async (session) => {
			await session.query((this.#begin ??= await beginSql(session)));
			const result = await work(session);
			await session.query('COMMIT');
			return result;
		});
	}

	/** True at most once in `seconds` for each name, to pace upkeep across all users of the pool. */
	isDue(name: string, seconds: number): boolean {
		const now = performance.now();
		if (now - (this.#lastRun.get(name) ?? -Infinity) < seconds * 1000) return false;
		this.#lastRun.set(name, now);
		return true;
	}

	/** Why the last background migration failed, once. It is tried again with the next version check. */
	takeBackgroundError(): Problem | undefined {
		const error = this.#backgroundError;
		this.#backgroundError = undefined;
		return error;
	}

	async close(): Promise<void> {
		await this.#pool.end();
	}

	async #run<T>(work: (session: Session) => Promise<T>, tries = 3): Promise<T> {
		try {
			await this.#migrated();
			return await this.#withClient(work);
		} catch (error) {
			// After a failover, the server may be built differently.
			this.#begin = undefined;
			// Postgres has undone the work in both cases, so it is safe to repeat.
			const code = codeOf(error);
			if (code === UNDEFINED_TABLE) this.#ready = undefined;
			if (tries > 1 && [DEADLOCK, UNDEFINED_TABLE].includes(code))
				return this.#run(work, tries - 1);
			throw explain(error);
		}
	}

	#migrated(): Promise<void> {
		if (!this.#ready || performance.now() - this.#readyAt > VERSION_CHECK_MS) {
			this.#readyAt = performance.now();
			this.#ready = this.#migrate();
			this.#ready.catch(() => (this.#ready = undefined));
		}
		return this.#ready;
	}

	async #migrate(): Promise<void> {
		const { migrations, isEmpty } = await this.#withClient((session) =>
			findMissingMigrations(session, this.#schemaName),
		);
		if (migrations.some((migration) => 'sql' in migration))
			await this.#withUntimedConnection((session) => migrate(session, this.#schemaName));
		if (isEmpty || migrations.length === 0 || this.#isMigratingInBackground) return;
		this.#isMigratingInBackground = true;
		void migrateInBackground(this.#withUntimedConnection, this.#schemaName)
			.catch((error: unknown) => (this.#backgroundError = explain(error)))
			.finally(() => (this.#isMigratingInBackground = false));
	}

	/** A migration can take longer than the pool's query timeout, and must not occupy its connections. */
	readonly #withUntimedConnection = async (work: (session: Session) => Promise<void>) => {
		const client = new Client({ ...this.#config, query_timeout: undefined });
		client.on('error', () => {});
		try {
			await client.connect();
			await work(this.#createSession(client));
		} finally {
			await client.end();
		}
	};

	#createSession(client: ClientBase): Session {
		return {
			schema: this.schema,
			query: async <Row>(text: string, values?: unknown[]) =>
				(await client.query(text, values)).rows as Row[],
		};
	}

	async #withClient<T>(work: (session: Session) => Promise<T>): Promise<T> {
		const client: PoolClient = await this.#pool.connect();
		try {
			const result = await work(this.#createSession(client));
			client.release();
			return result;
		} catch (error) {
			// Closing rolls back, and unlike ROLLBACK it cannot hang on a silent server.
			client.release(true);
			throw error;
		}
	}
}

const databases = new Map<string, Database>();

/** The process's pool for these settings. An edited credential gets a new one; the old one empties. */
export function sharedDatabase(settings: DatabaseSettings): Database {
	return databases.getOrInsertComputed(stableId(settings), () => new Database(settings));
}
