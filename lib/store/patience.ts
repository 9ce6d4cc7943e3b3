import { setTimeout as sleep } from 'node:timers/promises';
import { Problem } from '../policy/problem.ts';

const PAUSES_MS = [0, 500, 1500, 3000];
const GIVE_UP_MS = 8000;

/**
 * Repeats a write that is harmless twice through a dropped connection or a quick restart. It is for
 * recording a known result, which would otherwise become an unknown one for a person to look up.
 */
export async function patiently<T>(write: () => Promise<T>): Promise<T> {
	const started = performance.now();
	for (const pause of PAUSES_MS) {
		try {
			return await write();
		} catch (fault) {
			const late = performance.now() - started + pause > GIVE_UP_MS;
			if (late || !(fault instanceof Problem && fault.temporary)) throw fault;
			await sleep(pause);
		}
	}
	return await write();
}
