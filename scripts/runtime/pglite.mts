import { join } from 'node:path';
import { scratchFolder } from './children.mts';
import { answers } from './database.mts';
import { HOST, freePort } from './ports.mts';
import { startService } from './service.mts';

/** An embedded Postgres in memory. It runs one transaction at a time, so it suits only a demo. */
export async function startPglite() {
	const port = await freePort();
	const url = `postgres://postgres:postgres@${HOST}:${port}/postgres`;
	const service = await startService({
		name: 'PGlite',
		command: process.execPath,
		args: [join(import.meta.dirname, 'pglite-server.mts'), String(port)],
		folder: scratchFolder('pglite'),
		isReady: () => answers(url),
	});
	return { ...service, url };
}
