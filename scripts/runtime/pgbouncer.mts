import { connectionOf } from './database.mts';
import { HOST, accepts, freePort } from './ports.mts';
import { program, unprivilegedFolder } from './programs.mts';
import { startService } from './service.mts';

/**
 * PgBouncer in transaction mode, in front of every database and role of the server at
 * `superuserUrl`. `url` is that address with PgBouncer's port.
 */
export async function startPgBouncer(
	superuserUrl: string,
	settings: Record<string, string | number> = {},
) {
	const target = connectionOf(superuserUrl);
	const { folder, user, write } = unprivilegedFolder('pgbouncer');
	const port = await freePort();
	const configuration = {
		listen_addr: HOST,
		listen_port: port,
		unix_socket_dir: '',
		pool_mode: 'transaction',
		default_pool_size: 5,
		max_client_conn: 500,
		// Handing each transaction the next server connection exposes any reliance on a session.
		server_round_robin: 1,
		auth_type: target.password ? 'scram-sha-256' : 'trust',
		auth_user: target.user,
		auth_file: write('users.txt', `"${target.user}" "${target.password ?? ''}"\n`),
		...settings,
	};
	const lines = [
		'[databases]',
		`* = host=${target.host} port=${target.port} auth_user=${target.user}`,
		'[pgbouncer]',
		...Object.entries(configuration).map(([key, value]) => `${key} = ${value}`),
	];
	const service = await startService({
		name: 'PgBouncer',
		command: await program('pgbouncer'),
		args: [write('pgbouncer.ini', lines.join('\n'))],
		folder,
		...user,
		// Newer versions take SIGTERM as "wait for every client to leave".
		stopSignal: 'SIGQUIT',
		isReady: () => accepts(port),
	});
	const url = new URL(superuserUrl);
	url.host = `${HOST}:${port}`;
	return { ...service, url: url.href, port };
}
