import { getResponseOptions } from './http-request.ts';
import { ROUTING_TYPES } from './node-types.ts';
import { carriesFailures, isRetryWire, type Wire, type WorkflowGraph } from './workflow-graph.ts';
import {
	continuesOnError,
	getBuiltInType,
	getPackageType,
	hasExternalCredential,
	isBuiltInNode,
	isClaimNode,
	isConfirmNode,
	isPackageNode,
	type WorkflowNode,
} from './workflow-json.ts';

// Tells the nodes that do an item's work from those that only report its failure, such as an alert.

/** Whether the node may choose an item's path from the item's content, as an unknown one may. */
export function routesByContent(graph: WorkflowGraph, node: WorkflowNode): boolean {
	if (node.disabled) return false;
	const isUnknown = !getBuiltInType(node) && !getPackageType(node) && !hasExternalCredential(node);
	return (
		isUnknown || isBuiltInNode(node, ...ROUTING_TYPES) || graph.getFacts(node).code !== undefined
	);
}

/** Whether the node's first output can carry failures beside successes. */
function mixesFailures(node: WorkflowNode): boolean {
	const usesOneOutput = continuesOnError(node) && node.onError !== 'continueErrorOutput';
	return usesOneOutput || getResponseOptions(node).neverError;
}

/** The nodes that an item reaches without being sorted out as a failure. */
function findMainPath(graph: WorkflowGraph): Set<WorkflowNode> {
	const mixedWires = graph.traceWires(
		graph.nodes.filter(mixesFailures).flatMap(({ name }) => graph.getOutgoing(name, 0)),
		({ from }) =>
			graph.getFacts(from).role === 'transform' && !isPackageNode(from, 'circuitBreaker'),
	);
	const sorters = new Set(
		mixedWires.map(({ to }) => to).filter((to) => routesByContent(graph, to)),
	);
	const entries = graph.nodes.filter(({ name }) => graph.getIncoming(name).length === 0);
	return new Set(
		graph.traceNodes(
			entries.flatMap(({ name }) => graph.getOutgoing(name)),
			(wire) => !carriesFailures(wire) && !sorters.has(wire.from),
		),
	);
}

function findNodesAfter(graph: WorkflowGraph, node: WorkflowNode): Set<WorkflowNode> {
	return new Set(graph.traceNodes(graph.getOutgoing(node.name), (wire) => !isRetryWire(wire)));
}

/** Whether an item that leaves `from` can reach `to` without a retry. */
export function leadsTo(graph: WorkflowGraph, from: WorkflowNode, to: WorkflowNode): boolean {
	return graph.memoize(findNodesAfter, from).has(to);
}

function findSettlingNode(graph: WorkflowGraph, node: WorkflowNode): WorkflowNode | undefined {
	return [...graph.memoize(findNodesAfter, node)].find(
		(each) => isConfirmNode(each) || isPackageNode(each, 'deadLetterQueue', 'resolve'),
	);
}

/** Whether the node can reach a node that records the item as done. */
export const leadsToConfirm = (graph: WorkflowGraph, node: WorkflowNode) =>
	graph.memoize(findSettlingNode, node) !== undefined;

/** Whether the node is part of the work even when the item that it receives has failed before. */
export function isWorkNode(graph: WorkflowGraph, node: WorkflowNode): boolean {
	return graph.memoize(findMainPath, undefined).has(node) || leadsToConfirm(graph, node);
}

function findSuccessPath(graph: WorkflowGraph, node: WorkflowNode): Set<WorkflowNode> {
	const canFollow = (wire: Wire) => wire.from !== node && !carriesFailures(wire);
	return new Set(graph.traceNodes(graph.getOutgoing(node.name, 0), canFollow));
}

/** Whether `later` would also have run if `node` had succeeded. */
export function followsSuccess(graph: WorkflowGraph, node: WorkflowNode, later: WorkflowNode) {
	return graph.memoize(findSuccessPath, node).has(later);
}

/** What an item that is still on a wire can reach before the next Claim or Confirm. */
export interface NodesAhead {
	effects: WorkflowNode[];
	hasClaim: boolean;
	hasConfirm: boolean;
	hasDeadLetterWrite: boolean;
}

function findNodesAhead(graph: WorkflowGraph, wire: Wire): NodesAhead {
	const nodes = graph.traceNodes([wire], ({ from }) => !isClaimNode(from) && !isConfirmNode(from));
	return {
		effects: nodes.filter((node) => graph.hasEffect(node)),
		hasClaim: nodes.some(isClaimNode),
		hasConfirm: nodes.some(isConfirmNode),
		hasDeadLetterWrite: nodes.some((node) => isPackageNode(node, 'deadLetterWrite')),
	};
}

export const getNodesAhead = (graph: WorkflowGraph, wire: Wire) =>
	graph.memoize(findNodesAhead, wire);

/** Whether an effect follows the node before the next Claim or Confirm. */
export function leadsToEffect(graph: WorkflowGraph, node: WorkflowNode): boolean {
	return graph.getOutgoing(node.name).some((wire) => getNodesAhead(graph, wire).effects.length > 0);
}
