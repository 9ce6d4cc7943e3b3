// n8n's process imports this before its own code. It watches the package load and its nodes run.
import { tracingChannel } from 'node:diagnostics_channel';
import type { IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { collectGarbage, probe, type Cost } from './cost.mts';

const ENTRY = /n8n-nodes-reliability[\\/]dist[\\/].*\.(node|credentials)\.js$/;

type Execute = (this: IExecuteFunctions) => Promise<INodeExecutionData[][]>;
type Exports = Record<string, { prototype?: { execute?: Execute } }>;

/** The runs of the package's nodes, by execution. */
export const runs = new Map<
	string,
	Array<{ node: string; cost: Cost; outputs: INodeExecutionData[][] }>
>();

const measured = (execute: Execute): Execute =>
	async function () {
		const [outputs, cost] = await probe(() => execute.call(this));
		const node = this.getExecuteData().node.name;
		runs.getOrInsert(this.getExecutionId(), []).push({ node, cost, outputs });
		return outputs;
	};

function keptMemory() {
	collectGarbage();
	return process.memoryUsage();
}

/** From the start of the package's first file until n8n has taken in the last. */
export const load = { files: [] as string[], ms: 0, heapMb: 0, residentMb: 0 };

function watchLoad() {
	const before = keptMemory();
	const started = performance.now();
	// n8n loads all files of a package without a pause, so this runs right after the last.
	queueMicrotask(() => {
		load.ms = performance.now() - started;
		const after = keptMemory();
		load.heapMb = (after.heapUsed - before.heapUsed) / 1e6;
		load.residentMb = (after.rss - before.rss) / 1e6;
	});
}

const { start, end } = tracingChannel('module.require');
const isNewEntry = (id: string) => ENTRY.test(id) && !load.files.includes(id);

start.subscribe((message) => {
	if (load.files.length === 0 && isNewEntry((message as { id: string }).id)) watchLoad();
});

end.subscribe((message) => {
	const { id, result } = message as { id: string; result: Exports };
	if (!isNewEntry(id)) return;
	load.files.push(id);
	for (const { prototype } of Object.values(result)) {
		if (prototype?.execute) prototype.execute = measured(prototype.execute);
	}
});
