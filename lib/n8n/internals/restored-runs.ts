import type {
	IExecuteData,
	IExecuteFunctions,
	INodeExecutionData,
	IPairedItemData,
	ITaskData,
} from 'n8n-workflow';
import { getRunMetadata, type RunMetadata } from '../../core/analyzer/run-data.ts';
import type { RestoredOutput } from '../../core/dead-letter/replay-context.ts';
import { getExecutionData, getExecutionStack, getWorkflow } from './engine.ts';

type RestoredRun = IExecuteData & { reliabilityPairings?: IPairedItemData[] };

/** An input that no run has, so that an expression finds no item instead of another letter's. */
const UNPAIRED: IPairedItemData = { item: 0, input: 1 };

/**
 * Adds a run of each earlier node to the execution, with each letter's items paired in a chain, and queues
 * the current node again after them. `$('Node').item` follows a pairing only from a run that has a source,
 * which a trigger's first run lacks.
 */
export function restoreEarlierRuns(
	context: IExecuteFunctions,
	letters: Array<{ item: INodeExecutionData; earlier: RestoredOutput[] }>,
): void {
	const { runData } = getExecutionData(context).resultData;
	const tasks = new Map<string, ITaskData>();
	const [{ node: firstNode }] = letters.flatMap(({ earlier }) => earlier) as [RestoredOutput];
	const source = { previousNode: firstNode };
	const metadata: RunMetadata = { reliabilityRestored: true };
	const createTask = () =>
		({
			startTime: Date.now(),
			executionTime: 0,
			executionIndex: 0,
			executionStatus: 'success',
			source: [source],
			data: { main: [] },
			metadata,
		}) as ITaskData;

	const pairings = letters.map(({ item, earlier }) => {
		let pairedItem = UNPAIRED;
		for (const { node, output, items, index, sharesFiles } of earlier) {
			const outputs = tasks.getOrInsertComputed(node, createTask).data!.main!;
			while (outputs.length <= output) outputs.push([]);
			const restored = outputs[output]!;
			const offset = restored.length;
			for (const [position, each] of (items as INodeExecutionData[]).entries()) {
				const binary = sharesFiles ? item.binary : each.binary;
				restored.push({
					json: each.json,
					...(binary && { binary }),
					pairedItem: position === index ? pairedItem : UNPAIRED,
				});
			}
			const sourceOverwrite = {
				previousNode: node,
				previousNodeOutput: output,
				previousNodeRun: 0,
			};
			if (index >= 0) pairedItem = { item: offset + index, sourceOverwrite };
		}
		return pairedItem;
	});
	for (const [name, task] of tasks) runData[name] = [task];
	const run: RestoredRun = {
		node: getWorkflow(context).getNode(context.getNode().name)!,
		data: { main: [letters.map(({ item }) => item)] },
		source: { main: [source] },
		reliabilityPairings: pairings,
	};
	getExecutionStack(context).unshift(run);
}

/** The pairing of each input item with the restored runs, if this is the run that `restoreEarlierRuns` queued. */
export function getRestoredPairings(context: IExecuteFunctions): IPairedItemData[] | undefined {
	return (context.getExecuteData() as RestoredRun).reliabilityPairings;
}

export const isRestoredRun = (task: ITaskData) => getRunMetadata(task).reliabilityRestored === true;
