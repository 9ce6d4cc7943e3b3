import { setTimeout as sleep } from 'node:timers/promises';
import type { ITriggerFunctions } from 'n8n-workflow';

/**
 * The polling loop of every trigger. `round` returns the milliseconds until the next one. Rounds never
 * overlap, and a fault is logged once and never ends the loop. Returns the trigger's close function.
 */
export function poll(
	context: ITriggerFunctions,
	round: () => Promise<number>,
	afterFaultMs = 2000,
): () => Promise<void> {
	const stop = new AbortController();
	const loop = async () => {
		let logged: string | undefined;
		// n8n must have registered the trigger before it first emits.
		for (let pause = 0; ;) {
			await sleep(pause, undefined, { signal: stop.signal }).catch(() => {});
			if (stop.signal.aborted) return;
			try {
				pause = await round();
				logged = undefined;
			} catch (error) {
				const { message } = error as Error;
				if (message !== logged) context.logger.error(`${context.getNode().name}: ${message}`);
				logged = message;
				pause = afterFaultMs;
			}
		}
	};
	const running = loop();
	return async () => {
		stop.abort();
		await running;
	};
}
