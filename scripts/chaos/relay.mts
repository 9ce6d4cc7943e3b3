import { connect, createServer } from 'node:net';
import { HOST, listen } from '../runtime/ports.mts';
import { chance } from '../runtime/random.mts';

const SHARE_DROPPED = 0.15;

export type Relay = Awaited<ReturnType<typeof startRelay>>;

/**
 * Stands between the nodes and Postgres. While `dropping`, it resets connections in place of some
 * answers, so that a statement or a commit has taken effect and its sender sees only an error.
 */
export async function startRelay(seed: number, postgresPort: number) {
	let answers = 0;
	const server = createServer({ noDelay: true }, (client) => {
		const postgres = connect({ port: postgresPort, host: HOST, noDelay: true });
		client.on('error', () => {}).on('close', () => postgres.destroy());
		postgres.on('error', () => {}).on('close', () => client.end());
		client.pipe(postgres);
		postgres.on('data', (answer) => {
			if (client.destroyed) return;
			if (relay.dropping && chance(seed, 'answer', answers++) < SHARE_DROPPED) {
				relay.dropped++;
				client.resetAndDestroy();
			} else client.write(answer);
		});
	});
	const relay = {
		port: await listen(server),
		dropping: false,
		dropped: 0,
		[Symbol.dispose]: () => void server.close(),
	};
	return relay;
}
