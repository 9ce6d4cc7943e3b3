import type { IDataObject, IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { findEnclosingLoops } from '../../lib/core/analyzer/claim-region.ts';
import { isWorkNode } from '../../lib/core/analyzer/work-paths.ts';
import { isClaimNode } from '../../lib/core/analyzer/workflow-json.ts';
import type { RestoredOutput } from '../../lib/core/dead-letter/replay-context.ts';
import { getGraphNode, getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { findNodesBeforeEffects, guardAgainstRetry } from '../../lib/n8n/execution/retry-guard.ts';
import { ExecutionSupervisor } from '../../lib/n8n/execution/supervisor.ts';
import { markLoopExhausted, overrideRunSettings } from '../../lib/n8n/internals/control-runs.ts';
import { getRestoredPairings, restoreEarlierRuns } from '../../lib/n8n/internals/restored-runs.ts';
import { saveNotes } from '../../lib/n8n/notes.ts';

const REPLAYED = { replayed: true };

/** Separates an emitted item from the earlier nodes' items that travel in its `deadLetter` field. */
function unpackLetter({ json, binary }: INodeExecutionData) {
	const { earlier = [], ...deadLetter } = json.deadLetter as IDataObject;
	const item = { json: { ...json, deadLetter }, ...(binary && { binary }) };
	return { item, earlier: earlier as RestoredOutput[] };
}

function prepareWorkflow(context: IExecuteFunctions): void {
	const graph = getWorkflowGraph(context);
	const { name } = getGraphNode(context);
	const wires = graph.getOutgoing(name);
	// A loop that the replay enters from the side would take the results for a new batch.
	for (const loop of wires.flatMap(({ to }) => findEnclosingLoops(graph, to)))
		markLoopExhausted(context, loop.name);

	const unguarded = graph.traceNodes(wires, ({ from }) => !isClaimNode(from));
	const effects = unguarded.filter((node) => graph.hasEffect(node) && isWorkNode(graph, node));
	if (effects.length === 0) return;
	ExecutionSupervisor.get(context).onEnd(({ status }) => {
		if (status !== 'success' && status !== 'waiting')
			guardAgainstRetry(context, name, findNodesBeforeEffects(graph, unguarded, effects));
	});
}

/** The trigger's output. It is null on the run that restores earlier nodes, which queues another. */
export function startReplay(
	context: IExecuteFunctions,
	items: INodeExecutionData[],
): INodeExecutionData[][] | null {
	const pairings = getRestoredPairings(context);
	const letters = items.map(unpackLetter);
	overrideRunSettings(context, { alwaysOutputData: false });
	if (letters.some(({ earlier }) => earlier.length > 0)) {
		restoreEarlierRuns(context, letters);
		return null;
	}
	prepareWorkflow(context);
	saveNotes(context, [items.map(() => REPLAYED)]);
	return [
		letters.map(({ item }, index) => ({
			...item,
			pairedItem: pairings?.[index] ?? { item: index },
		})),
	];
}
