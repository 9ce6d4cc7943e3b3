import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 15;

/** Goes through a batch, and lets n8n's other work, such as answering webhooks, run in between. */
export async function* paced<T>(items: Iterable<T>): AsyncGenerator<T> {
	let since = performance.now();
	for (const item of items) {
		yield item;
		if (performance.now() - since < SLICE_MS) continue;
		await nextTurn();
		since = performance.now();
	}
}
