import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Service } from '../runtime/service.mts';
import type { Shop } from './shop.mts';

/** Saves what it takes to trace an order, since the servers and their data go when the run ends. */
export async function saveEvidence(
	folder: string,
	servers: Record<string, Service>,
	shops: Shop[],
) {
	await mkdir(folder, { recursive: true });
	for (const [name, server] of Object.entries(servers)) {
		await writeFile(join(folder, `${name}.log`), server.log());
	}
	for (const { name, vendor, answers, letters, keys } of shops) {
		const effects = new Set(vendor.effects);
		const lists = {
			calls: vendor.requests.map((call) => {
				const { order, attempt, status } = call;
				return { order, attempt, status, at: new Date(call.at), charged: effects.has(call) };
			}),
			answers: [...answers],
			letters: await letters(),
			keys: await keys(),
		};
		for (const [kind, rows] of Object.entries(lists)) {
			const lines = rows.map((row) => `${JSON.stringify(row)}\n`);
			await writeFile(join(folder, `${name}.${kind}.jsonl`), lines.join(''));
		}
	}
}
