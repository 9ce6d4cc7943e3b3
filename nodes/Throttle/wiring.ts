import { usesPagination } from '../../lib/core/analyzer/http-request.ts';
import type { WorkflowGraph } from '../../lib/core/analyzer/workflow-graph.ts';
import {
	hasExternalCredential,
	isBuiltInNode,
	isPackageNode,
	type WorkflowNode,
} from '../../lib/core/analyzer/workflow-json.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { Problem } from '../../lib/policy/problem.ts';

export const ALLOWED = 0;
export const BLOCKED = 1;

const isCollect = (node: WorkflowNode) => isPackageNode(node, 'throttle', 'collect');

const isCall = (node: WorkflowNode) =>
	isBuiltInNode(node, 'httpRequest', 'graphql', 'executeWorkflow') ||
	(hasExternalCredential(node) && !node.disabled);

const getTargets = (graph: WorkflowGraph, name: string, output?: number) =>
	graph.getOutgoing(name, output).map(({ to }) => to);

/** The nodes that `heads` lead to before node `name`, up to and including those that `isEnd` picks. */
function reach(
	graph: WorkflowGraph,
	name: string,
	isEnd: (node: WorkflowNode) => boolean,
	heads = getTargets(graph, name, ALLOWED),
): WorkflowNode[] {
	const nodes = new Set(heads);
	for (const node of nodes) {
		if (node.name === name || isEnd(node)) continue;
		for (const next of getTargets(graph, node.name)) nodes.add(next);
	}
	return [...nodes].filter((node) => node.name !== name);
}

/** The first calls after Allowed, and the nodes on the way to them. */
function routeOf(graph: WorkflowGraph, name: string): Set<WorkflowNode> {
	const reached = reach(graph, name, isCall);
	const calls = reached.filter(isCall);
	const leadsTo = (from: WorkflowNode, to: WorkflowNode) =>
		reach(graph, name, () => false, [from]).includes(to);
	// A call that also follows another, such as an alert, is not the one that is limited.
	const route = new Set(
		calls.filter((call) => !calls.some((other) => leadsTo(other, call) && !leadsTo(call, other))),
	);
	for (const node of route) {
		for (const { from } of graph.getIncoming(node.name))
			if (reached.includes(from)) route.add(from);
	}
	return route;
}

export const OR_OFF = "If this is meant, turn off 'Check Wiring'.";

/** What a node on the route does that may let calls exceed the limit, but need not. */
function riskOf(node: WorkflowNode): string | undefined {
	if (isCall(node) && node.retryOnFail)
		return 'has Retry On Fail, whose tries are not counted. Use Backoff Wait, with Retry wired to this node.';
	if (isCall(node) && usesPagination(node))
		return 'fetches several pages, and only the first is counted. Loop through this node for each page.';
	if (isBuiltInNode(node, 'wait') || isPackageNode(node, 'throttle', 'acquire', 'rate'))
		return 'can hold items up after their turn, so calls may bunch. Put the tightest rate limit last.';
	return undefined;
}

/**
 * Refuses a canvas on which one permit does not stand for one call. Returns the calls that get their
 * items from this node alone.
 */
export function checkRoute(batch: Batch): string[] {
	const graph = getWorkflowGraph(batch.context);
	const { name } = batch.context.getExecuteData().node;
	const route = routeOf(graph, name);
	let alone = true;
	for (const node of route) {
		if (isBuiltInNode(node, 'splitOut')) {
			throw new Problem(
				`"${node.name}" makes several calls of one allowed item, so the limit would not hold`,
				`Move this node after "${node.name}". ${OR_OFF}`,
			);
		}
		if (isCollect(node) || isBuiltInNode(node, 'splitInBatches')) {
			throw new Problem(
				`"${node.name}" gathers items after their turn, so the limit would not hold`,
				`Put this node directly before the call. ${OR_OFF}`,
			);
		}
		for (const { from: source, output } of graph.getIncoming(node.name)) {
			if (route.has(source) && !isCall(source)) continue;
			alone &&= source.name === name;
			if (output === ALLOWED && isPackageNode(source, 'throttle', 'rate')) continue;
			throw new Problem(
				`Items from "${source.name}" reach "${node.name}" without a turn, so the limit would not hold`,
				`Lead that wire to the input of "${name}" instead. ${OR_OFF}`,
			);
		}
	}
	for (const node of route) {
		const risk = riskOf(node);
		if (risk) batch.warn(`"${node.name}" ${risk}`);
	}
	return [...route]
		.filter((node) => alone && isCall(node) && !node.executeOnce)
		.map((node) => node.name);
}

function needsWholeBatch(graph: WorkflowGraph, node: WorkflowNode): boolean {
	return (
		isBuiltInNode(node, 'splitInBatches') ||
		(!node.disabled && graph.getFacts(node).batchUse === 'whole')
	);
}

/** Whether a trigger hands its caller the last node's last run as if it were every item. */
function returnsLastRun(node: WorkflowNode, mode: string): boolean {
	const { returnOutput, responseMode, responseData } = node.parameters ?? {};
	if (isBuiltInNode(node, 'executeWorkflowTrigger'))
		return mode === 'integrated' && (node.typeVersion ?? 1) < 1.2 && returnOutput !== 'allRuns';
	return (
		isBuiltInNode(node, 'webhook') && responseMode === 'lastNode' && responseData === 'allEntries'
	);
}

/** Refuses a canvas on which a node would take each part of the batch for the whole. */
export function checkParts({ context }: Batch): void {
	const graph = getWorkflowGraph(context);
	const { name } = context.getExecuteData().node;
	const after = reach(graph, name, isCollect);
	const node = after.find((each) => needsWholeBatch(graph, each));
	if (node) {
		throw new Problem(
			`"${node.name}" needs the whole batch, but this node sends items on in parts`,
			`Put Throttle's Collect operation after the work and before "${node.name}". ${OR_OFF}`,
		);
	}
	const trigger = [...graph.getAncestors(name)].find((parent) =>
		returnsLastRun(parent, context.getMode()),
	)?.name;
	if (!trigger || after.some(isCollect)) return;
	throw new Problem(
		`"${trigger}" would return only the last part of the batch to its caller`,
		`Put Throttle's Collect operation after the work. ${OR_OFF}`,
	);
}

/** One part's slots are freed when the next part asks, so they cannot cover work after Collect. */
export function checkReleasedInParts({ context }: Batch): void {
	const graph = getWorkflowGraph(context);
	const { name } = context.getExecuteData().node;
	const node = reach(graph, name, (each) => isPackageNode(each, 'throttle', 'release')).find(
		isCollect,
	);
	if (!node) return;
	throw new Problem(
		`Items would reach "${node.name}" while they still hold slots`,
		`Put Release before "${node.name}", or set 'One Slot For' to 'Whole Batch'. ${OR_OFF}`,
	);
}
