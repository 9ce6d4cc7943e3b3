import { randomUUID } from 'node:crypto';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { scratchFolder } from './children.mts';
import { connectionOf } from './database.mts';
import { n8nClient, setUpOwner } from './n8n-client.mts';
import { installN8n } from './n8n-install.mts';
import { HOST, freePort } from './ports.mts';
import { startRedis } from './redis.mts';
import { startService } from './service.mts';

type Environment = Record<string, string | number | boolean | undefined>;

export interface N8nOptions {
	/** An empty database for n8n's own tables. */
	databaseUrl: string;
	/** What `installPackage` returned. Without it n8n has only its own nodes. */
	nodesFolder?: string;
	/** More than 0 selects queue mode, on a Redis of its own. */
	workers?: number;
	port?: number;
	/** The `bin/n8n` of another installed n8n, to start in place of the pinned one. */
	program?: string;
	env?: Environment;
}

/** Keeps n8n on loopback and stops it from calling its makers' services. */
const LOOPBACK_ONLY = {
	N8N_HOST: HOST,
	N8N_LISTEN_ADDRESS: HOST,
	N8N_WORKER_SERVER_ADDRESS: HOST,
	N8N_SECURE_COOKIE: false,
	N8N_DIAGNOSTICS_ENABLED: false,
	N8N_PERSONALIZATION_ENABLED: false,
	N8N_VERSION_NOTIFICATIONS_ENABLED: false,
	N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED: false,
	N8N_TEMPLATES_ENABLED: false,
	N8N_DYNAMIC_BANNERS_ENABLED: false,
	N8N_VERIFIED_PACKAGES_ENABLED: false,
	N8N_LICENSE_AUTO_RENEW_ENABLED: false,
	N8N_DISABLED_MODULES: 'mcp-registry,instance-ai,agents,chat-hub,workflow-builder,quick-connect',
};

function databaseEnvironment(url: string) {
	const { host, port, user, password, database, ssl, ...trust } = connectionOf(url);
	return {
		DB_TYPE: 'postgresdb',
		DB_POSTGRESDB_HOST: host,
		DB_POSTGRESDB_PORT: port,
		DB_POSTGRESDB_USER: user,
		DB_POSTGRESDB_PASSWORD: password,
		DB_POSTGRESDB_DATABASE: database,
		DB_POSTGRESDB_SSL_ENABLED: ssl !== 'disable',
		DB_POSTGRESDB_SSL_CA: trust.caCertificate,
		DB_POSTGRESDB_SSL_REJECT_UNAUTHORIZED: !trust.allowUnauthorizedCerts,
		// n8n's ping waits in line for one of its two connections. In a burst on a small machine it
		// would time out, and n8n would answer 503 to everything although the database is well.
		DB_PING_TIMEOUT_MS: 60_000,
	};
}

async function isReady(port: number) {
	try {
		const signal = AbortSignal.timeout(5000);
		const response = await fetch(`http://${HOST}:${port}/healthz/readiness`, { signal });
		// While it starts, n8n answers 200 to every address, with a notice as text.
		return response.ok && ((await response.json()) as { status?: string }).status === 'ok';
	} catch {
		return false;
	}
}

export type N8n = Awaited<ReturnType<typeof startN8n>>;

/** Starts n8n with an owner. Returns a client for it, with its processes as `main` and `workers`. */
export async function startN8n({ databaseUrl, nodesFolder, workers = 0, ...options }: N8nOptions) {
	const program = options.program ?? (await installN8n());
	const port = options.port ?? (await freePort());
	await using started = new AsyncDisposableStack();
	const redis = workers > 0 ? await startRedis() : undefined;
	if (redis) started.defer(redis.kill);

	// Nothing else is inherited: the caller's N8N_* and DB_* may point at an n8n that matters.
	const shared: Environment = {
		PATH: process.env.PATH,
		NODE_ENV: 'production',
		N8N_PORT: port,
		N8N_ENCRYPTION_KEY: randomUUID(),
		N8N_UNVERIFIED_PACKAGES_ENABLED: true,
		...LOOPBACK_ONLY,
		...databaseEnvironment(databaseUrl),
		...(redis && {
			EXECUTIONS_MODE: 'queue',
			QUEUE_BULL_REDIS_HOST: HOST,
			QUEUE_BULL_REDIS_PORT: redis.port,
		}),
		...options.env,
	};

	async function startProcess(command: string, healthPort: number, own: Environment = {}) {
		const folder = scratchFolder(`n8n-${command}`);
		if (nodesFolder) await cp(nodesFolder, join(folder, '.n8n', 'nodes'), { recursive: true });
		const env: Environment = {
			...shared,
			...own,
			HOME: folder,
			TMPDIR: folder,
			N8N_USER_FOLDER: folder,
			N8N_RUNNERS_BROKER_PORT: await freePort(),
		};
		const service = await startService({
			name: `n8n ${command}`,
			command: process.execPath,
			args: [program, command],
			folder,
			env: env as NodeJS.ProcessEnv,
			isReady: () => isReady(healthPort),
			// All that n8n does with the mark of a crash is to sleep for ten seconds.
			beforeStart: () => rm(join(folder, '.n8n', 'crash.journal'), { force: true }),
		});
		started.defer(service.kill);
		return service;
	}

	async function startWorker() {
		const healthPort = await freePort();
		const own = { QUEUE_HEALTH_CHECK_ACTIVE: true, QUEUE_HEALTH_CHECK_PORT: healthPort };
		return startProcess('worker', healthPort, own);
	}

	// The main process creates n8n's tables, so the workers follow it.
	const main = await startProcess('start', port);
	const [session, workerServices] = await Promise.all([
		setUpOwner(`http://${HOST}:${port}`),
		Promise.all(Array.from({ length: workers }, startWorker)),
	]);
	const running = started.move();
	return {
		...n8nClient(session),
		session,
		main,
		workers: workerServices,
		redis,
		/** Kills every process, for good. */
		close: () => running.disposeAsync(),
	};
}
