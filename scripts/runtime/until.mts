import { setTimeout as sleep } from 'node:timers/promises';

type Falsy = false | 0 | '' | null | undefined;

/** Polls until `check` gives a truthy value, and returns it. `what` completes "waiting for ...". */
export async function until<T>(
	what: string,
	check: () => T | Falsy | Promise<T | Falsy>,
	{ timeoutMs = 50_000, everyMs = 100 } = {},
): Promise<T> {
	const deadline = performance.now() + timeoutMs;
	for (;;) {
		const value = await check();
		if (value) return value;
		if (performance.now() > deadline) {
			throw new Error(`Gave up after ${timeoutMs / 1000} s of waiting for ${what}`);
		}
		await sleep(everyMs);
	}
}
