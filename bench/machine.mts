import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { ROOT, readJson } from '../scripts/runtime/project.mts';
import type { Rig } from './rig.mts';

function processorName() {
	try {
		// Node.js does not know the names of Arm processors on Linux.
		return /^Model name:\s*(.+)/m.exec(execFileSync('lscpu', { encoding: 'utf8' }))![1];
	} catch {
		return cpus()[0]?.model;
	}
}

export async function describeMachine({ sql }: Rig) {
	const [postgres] = await sql<Record<'version' | 'settings', string>>(
		`SELECT current_setting('server_version') AS version, string_agg(name || ' ' || current_setting(name), ', ') AS settings
		FROM unnest('{fsync,synchronous_commit,shared_buffers,max_wal_size}'::text[]) name`,
	);
	const pinned = readJson<{ dependencies: { n8n: string } }>(ROOT, 'scripts/n8n/package.json');
	return {
		cpu: `${availableParallelism()} × ${processorName()} (${process.platform} ${process.arch})`,
		memory: `${Math.round(totalmem() / 2 ** 30)} GiB`,
		node: `Node.js ${process.versions.node}`,
		n8n: `n8n ${pinned.dependencies.n8n}`,
		postgres: `PostgreSQL ${postgres!.version}, ${postgres!.settings}`,
	};
}
