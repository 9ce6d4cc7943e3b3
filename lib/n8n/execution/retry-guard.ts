import type { IExecuteFunctions } from 'n8n-workflow';
import type { WorkflowGraph } from '../../core/analyzer/workflow-graph.ts';
import { isClaimNode, type WorkflowNode } from '../../core/analyzer/workflow-json.ts';
import { Problem } from '../../policy/problem.ts';
import { toNodeError } from '../errors.ts';
import {
	createControlRun,
	overrideRunSettings,
	removeQueuedRuns,
	stopOnError,
	type ControlledRun,
} from '../internals/control-runs.ts';
import { getExecutionStack, getSchedulerState, getWorkflow } from '../internals/engine.ts';
import { ExecutionSupervisor } from './supervisor.ts';

// n8n's Retry continues a failed execution at the node that failed, past every gate. The items of that node
// are letters by then, so Retry and their replay would each do the work.

/** Those of `nodes` that are one of `effects` or that lead to one. */
export function findNodesBeforeEffects(
	graph: WorkflowGraph,
	nodes: WorkflowNode[],
	effects: WorkflowNode[],
): string[] {
	const getReach = (node: WorkflowNode) =>
		graph.traceNodes(graph.getOutgoing(node.name), ({ from }) => !isClaimNode(from));
	return nodes
		.filter((node) => [node, ...getReach(node)].some((each) => effects.includes(each)))
		.map(({ name }) => name);
}

/** Puts a run of node `guardName` first on the stack of a failed execution, if Retry would run one of `nodes`. */
export function guardAgainstRetry(
	context: IExecuteFunctions,
	guardName: string,
	nodes: string[],
	loops: string[] = [],
): void {
	const stack = getExecutionStack(context);
	const queued = [
		...stack.map(({ node }) => node.name),
		...Object.keys(getSchedulerState(context).waitingExecution),
	];
	if (!queued.some((name) => nodes.includes(name))) return;
	stack.unshift(
		createControlRun(getWorkflow(context).getNode(guardName)!, {
			kind: 'retryGuard',
			nodes,
			loops,
		}),
	);
}

/** Carries out the current run if it is a control run. Returns false for an ordinary one. */
export function executeControlRun(context: IExecuteFunctions): boolean {
	const { node, reliabilityControl: control }: ControlledRun = context.getExecuteData();
	if (!control) return false;
	stopOnError(context);
	overrideRunSettings(context, { alwaysOutputData: false });
	if (control.kind === 'fail')
		throw toNodeError(node, new Problem(control.message, control.description));

	removeQueuedRuns(context, control.nodes);
	const problem = new Problem(
		'Retry did not send the failed items again, because they are dead letters and could be sent twice',
		'Replay their letters with Dead Letter Queue or the dashboard',
	);
	const supervisor = ExecutionSupervisor.get(context);
	supervisor.keepLoopsRunning(control.loops);
	const stack = getExecutionStack(context);
	const loopRun = stack.length === 0 && supervisor.createLoopRun();
	if (loopRun) stack.push(loopRun);
	if (stack.length === 0) throw toNodeError(node, problem);
	context.logger.warn(`${node.name}: ${problem.message}. ${problem.advice}.`);
	return true;
}
