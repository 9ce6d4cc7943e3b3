import type {
	IExecuteData,
	IExecuteFunctions,
	INodeExecutionData,
	ISourceData,
} from 'n8n-workflow';
import { isPackageNode } from '../../lib/core/analyzer/workflow-json.ts';
import { Agenda, isSequel } from '../../lib/n8n/agenda.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { getExecutionData } from '../../lib/n8n/internals/engine.ts';

const origins = new WeakMap<IExecuteData, Array<INodeExecutionData['pairedItem']>>();

function sendParts(batch: Batch, parts: ISourceData[]): void {
	const { runData } = getExecutionData(batch.context).resultData;
	const pairings = origins.getOrInsert(batch.context.getExecuteData(), []);
	for (const part of parts) {
		const { previousNode, previousNodeRun = 0, previousNodeOutput = 0 } = part;
		const items = runData[previousNode]?.[previousNodeRun]?.data?.main?.[previousNodeOutput] ?? [];
		for (const [index, item] of items.entries()) {
			batch.send(0, pairings.length, item);
			pairings.push({ item: index, sourceOverwrite: part });
		}
	}
}

/** Holds the parts of a batch until no more can come, and sends them on as one. */
export function collect(batch: Batch): void {
	const agenda = new Agenda(batch.context);
	const { node, source } = batch.context.getExecuteData();
	// The engine keeps every run's output, so only where each part came from is noted.
	const parts =
		(agenda.state as ISourceData[] | undefined) ?? source?.main?.filter((s) => !!s) ?? [];
	const ahead = agenda.stateAhead as ISourceData[] | undefined;
	if (ahead) return void ahead.push(...parts);

	const feeders = [node.name, ...agenda.workflow.getParentNodes(node.name)];
	// Two Collects in one loop must not wait for each other.
	const feeds = (run: IExecuteData) =>
		feeders.includes(run.node.name) &&
		!(isSequel(run) && isPackageNode(run.node, 'throttle', 'collect'));
	if (agenda.runAfter(feeds, parts)) return;
	if (agenda.state) sendParts(batch, parts);
	else for (const index of batch.items.keys()) batch.pass(0, index);
}

/** Collected items come from several runs, where a batch pairs items with one. */
export function pairCollected(context: IExecuteFunctions, [items = []]: INodeExecutionData[][]) {
	for (const [at, pairedItem] of origins.get(context.getExecuteData())?.entries() ?? [])
		items[at]!.pairedItem = pairedItem;
}
