import type { IExecuteFunctions, IRunData } from 'n8n-workflow';
import { analyzeNode } from '../../lib/core/analyzer/node-facts.ts';
import { isPackageNode } from '../../lib/core/analyzer/workflow-json.ts';
import { getClaimRef, isReplayRef } from '../../lib/core/idempotency/item-refs.ts';
import { getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { failedRun, originOfFailure } from '../../lib/n8n/failed-execution.ts';
import { triggeredError } from '../../lib/policy/evidence.ts';
import { isObject } from '../../lib/policy/json.ts';
import type { Described } from './occurrence.ts';

/** Causes that mean the service did not act, and that pass by themselves. */
const RETRYABLE = [
	'rate_limited',
	'unavailable',
	'try_later',
	'connection_refused',
	'dns',
	'unreachable',
	'deadlock',
];

function holdsClaims(runData: IRunData): boolean {
	return Object.values(runData)
		.flat()
		.flatMap((task) => task?.data?.main ?? [])
		.some((items) =>
			items?.some((item) => getClaimRef(item)?.token ?? isReplayRef(item.json.deadLetter)),
		);
}

/** Whether this workflow keeps the item as a letter whatever the advice is. Its replay would be a second try. */
function writesLetter(context: IExecuteFunctions): boolean {
	const graph = getWorkflowGraph(context);
	const after = graph.traceNodes(graph.getOutgoing(context.getExecuteData().node.name));
	return graph.nodes.some(
		(node) => isPackageNode(node, 'deadLetterWrite') && !after.includes(node),
	);
}

/**
 * Why n8n's own retry of the failed execution is not safe, or nothing if it is. That retry runs the
 * failed node again with all of its items.
 */
export async function objectionToRetry(
	context: IExecuteFunctions,
	{ triggered, report }: Described,
	duplicate: boolean,
): Promise<string | undefined> {
	const execution = triggered?.execution;
	if (!isObject(execution) || !report.executionId) return 'no_failed_execution';
	if (execution.retryOf || execution.mode === 'retry') return 'already_a_retry';
	if (duplicate) return 'already_reported';
	if (report.class !== 'transient' || !RETRYABLE.includes(report.reason)) return 'not_transient';
	if (execution.mode === 'integrated' || triggeredError(triggered!)?.executionId)
		return 'sub_workflow';
	if (writesLetter(context)) return 'kept_as_letter';

	const { run, runData, exact } = await failedRun(context, originOfFailure(triggered!));
	if (!run || !exact) return 'execution_not_saved';
	if (holdsClaims(runData)) return 'kept_as_letter';
	const { role, isIdempotent, makesOneRequest } = analyzeNode(run.node);
	if (role !== 'transform' && isIdempotent) return undefined;
	if (role === 'transform' || !makesOneRequest) return 'effects_unknown';
	const items = (run.data.main ?? []).flatMap((input) => input ?? []);
	return items.length > 1 && !run.node.executeOnce ? 'other_items' : undefined;
}
