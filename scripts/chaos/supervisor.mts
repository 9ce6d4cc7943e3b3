import { setTimeout as sleep } from 'node:timers/promises';
import type { Service } from '../runtime/service.mts';

export type Supervised = ReturnType<typeof supervise>;

/** Starts a server again whenever it has ended, as a container runtime would. */
export function supervise(service: Service) {
	let ready = true;
	let watching = true;
	const watch = async () => {
		for (; watching; await sleep(500)) {
			if (service.pid()) continue;
			ready = false;
			// n8n gives up if Postgres goes while it starts, and is started again in the next round.
			await service.start().then(
				() => (ready = true),
				() => {},
			);
		}
	};
	const watched = watch();
	return {
		isReady: () => ready && service.pid() !== undefined,
		/** Returns when it has ended, without waiting for it to come back. */
		async end(how: 'kill' | 'stop') {
			ready = false;
			await service[how]();
		},
		async [Symbol.asyncDispose]() {
			watching = false;
			await watched;
		},
	};
}
