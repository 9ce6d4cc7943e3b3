// Runs beside a parent, which lists on standard input what it has started and made. That input
// closes however the parent ends, even by kill -9, which no exit handler would see.
import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

export type Entry =
	{ group: number; signal: NodeJS.Signals } | { ended: number } | { path: string };

const groups = new Map<number, NodeJS.Signals>();
const paths: string[] = [];

for await (const line of createInterface({ input: process.stdin })) {
	const entry = JSON.parse(line) as Entry;
	if ('group' in entry) groups.set(entry.group, entry.signal);
	else if ('ended' in entry) groups.delete(entry.ended);
	else paths.push(entry.path);
}

for (const [group, signal] of groups) {
	try {
		process.kill(-group, signal);
	} catch {
		// It ended in the same moment as the parent.
	}
}
if (groups.size > 0) await sleep(500);
await Promise.allSettled(
	paths.map((path) => rm(path, { recursive: true, force: true, maxRetries: 5 })),
);
