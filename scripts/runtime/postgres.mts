import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { run } from './children.mts';
import { answers } from './database.mts';
import { HOST, freePort } from './ports.mts';
import { postgresProgram, unprivilegedFolder } from './programs.mts';
import { startService } from './service.mts';

export interface PostgresOptions {
	/** PEM text. With it the server offers TLS, and still accepts plain connections. */
	tls?: { cert: string; key: string };
	/** Server settings, such as `{ max_connections: 20 }`. Durability is Postgres's default. */
	settings?: Record<string, string | number>;
}

/**
 * A private Postgres on loopback that asks for a password. `url` is a superuser's. `stop` is a
 * fast shutdown; `kill` is a crash, after which `start` recovers from the write-ahead log.
 */
export async function startPostgres({ tls, settings }: PostgresOptions = {}) {
	const { folder, user, write } = unprivilegedFolder('postgres');
	const data = join(folder, 'data');
	const password = randomUUID();
	const port = await freePort();
	const url = `postgres://postgres:${password}@${HOST}:${port}/postgres`;

	await run(
		await postgresProgram('initdb'),
		[
			...['--pgdata', data, '--username', 'postgres', '--pwfile', write('password', password)],
			...['--auth', 'scram-sha-256', '--encoding', 'UTF8', '--locale', 'C', '--no-sync'],
		],
		{ ...user, cwd: folder },
	);
	const configuration = {
		listen_addresses: HOST,
		port,
		unix_socket_directories: '',
		max_connections: 200,
		...(tls && {
			ssl: 'on',
			ssl_cert_file: write('cert.pem', tls.cert),
			ssl_key_file: write('key.pem', tls.key),
		}),
		...settings,
	};
	const service = await startService({
		name: 'Postgres',
		command: await postgresProgram('postgres'),
		args: ['-D', data, ...Object.entries(configuration).map(([key, value]) => `--${key}=${value}`)],
		folder,
		...user,
		stopSignal: 'SIGINT',
		fatalSignal: 'SIGQUIT',
		isReady: () => answers(url),
	});
	return { ...service, url, port };
}
