import { scratchFolder } from './children.mts';
import { HOST, accepts, freePort } from './ports.mts';
import { program } from './programs.mts';
import { startService } from './service.mts';

/** A private Redis on loopback that keeps its data over a restart. */
export async function startRedis() {
	const port = await freePort();
	const service = await startService({
		name: 'Redis',
		command: await program('redis'),
		args: ['--bind', HOST, '--port', String(port), '--save', '', '--appendonly', 'yes'],
		folder: scratchFolder('redis'),
		isReady: () => accepts(port),
	});
	return { ...service, port };
}
