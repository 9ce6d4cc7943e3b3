import type { IExecuteData, IExecuteFunctions, INode } from 'n8n-workflow';
import { getLoopOutput } from '../../core/analyzer/workflow-graph.ts';
import { getSchedulerState, getWorkflow } from './engine.ts';

// Runs that this package puts on n8n's execution stack. n8n saves the stack, so these are stored formats.

export type Control =
	/** Fails the execution after all its other work. */
	| { kind: 'fail'; message: string; description: string }
	/** Runs first when n8n retries the execution, and removes the runs of `nodes` from the stack. */
	| { kind: 'retryGuard'; nodes: string[]; loops: string[] };

export type ControlledRun = IExecuteData & {
	reliabilityControl?: Control;
	/** Set on a failed run whose items are letters already, so that an error workflow adds none. */
	reliabilityItemsStored?: boolean;
};

export function createControlRun(node: INode, control: Control): ControlledRun {
	return { node, data: { main: [[{ json: {} }]] }, source: null, reliabilityControl: control };
}

/** Changes settings for the current run only. The engine reads them from the run after the node returns. */
export function overrideRunSettings(context: IExecuteFunctions, settings: Partial<INode>): void {
	const run = context.getExecuteData();
	run.node = { ...run.node, ...settings };
}

/** Makes an error of the current run stop the execution, whatever the node's On Error setting is. */
export function stopOnError(context: IExecuteFunctions): void {
	overrideRunSettings(context, { onError: 'stopWorkflow', continueOnFail: false });
}

/** Removes the queued runs of `nodes`, and the items that wait at their other inputs. */
export function removeQueuedRuns(context: IExecuteFunctions, nodes: string[]): void {
	const state = getSchedulerState(context);
	const kept = state.nodeExecutionStack.filter(({ node }) => !nodes.includes(node.name));
	state.nodeExecutionStack.splice(0, Infinity, ...kept);
	for (const name of nodes) {
		delete state.waitingExecution[name];
		delete state.waitingExecutionSource?.[name];
	}
}

/** What Loop Over Items keeps between its runs. */
interface LoopContext {
	items?: unknown[];
	processedItems?: unknown[];
	currentRunIndex?: number;
	done?: boolean;
}

function getLoopContext(context: IExecuteFunctions, name: string): LoopContext {
	return (getSchedulerState(context).contextData[`node:${name}`] ??= {});
}

/** Makes a loop that has not run treat the next items as returning ones, and send them to Done. */
export function markLoopExhausted(context: IExecuteFunctions, name: string): void {
	const loop = getLoopContext(context, name);
	if (!loop.items) Object.assign(loop, { items: [], processedItems: [], currentRunIndex: 0 });
}

/** Forgets the items that a loop has sent to Done. It would send them all again with each item that returns later. */
export function clearFinishedItems(context: IExecuteFunctions, name: string): void {
	const loop = getLoopContext(context, name);
	if (loop.done) loop.processedItems = [];
}

/** Makes a loop that has finished start again. It would send new items to Done without running its body. */
export function resetFinishedLoop(context: IExecuteFunctions, name: string): void {
	const loop = getLoopContext(context, name);
	if (loop.done) delete loop.items;
}

/** A run that makes a loop send its next batch, or undefined if the loop has finished. */
export function createLoopRun(context: IExecuteFunctions, name: string): IExecuteData | undefined {
	const node = getWorkflow(context).getNode(name);
	const { items, done } = getLoopContext(context, name);
	const resets = (node?.parameters.options as { reset?: unknown } | undefined)?.reset;
	if (!node || resets || (!items?.length && done !== false)) return undefined;
	// The engine skips a run that has no items. The loop reads only its first input, which stays empty.
	const source = {
		previousNode: name,
		previousNodeOutput: 1 - getLoopOutput(node),
		previousNodeRun: 0,
	};
	return { node, data: { main: [[], [{ json: {} }]] }, source: { main: [null, source] } };
}
