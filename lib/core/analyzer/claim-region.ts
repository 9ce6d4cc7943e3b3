import { isWorkNode, leadsToConfirm } from './work-paths.ts';
import { isLoopNode, isRetryWire, type Wire, type WorkflowGraph } from './workflow-graph.ts';
import {
	getLiteralName,
	getOptions,
	isBuiltInNode,
	isClaimNode,
	isConfirmNode,
	isPackageNode,
	type WorkflowNode,
} from './workflow-json.ts';

/** The part of a workflow that runs while one Claim node holds an item's key. */
export interface ClaimRegion {
	/** Without the nodes under a nested Claim, which that Claim protects. */
	nodes: WorkflowNode[];
	/** The enabled effect nodes that do the item's work. */
	effects: WorkflowNode[];
	/** The enabled nodes that do the work, nested claims included: the effects, or the reads if there is none. */
	calls: WorkflowNode[];
	confirms: WorkflowNode[];
	enclosingLoops: WorkflowNode[];
	/** Whether the region starts a sub-workflow and does not wait for it. */
	startsSubWorkflow: boolean;
}

const MAX_NESTED_CLAIMS = 8;

/** The number of open nested claims after `wire`, or -1 once the region's own claim is settled. */
function getNextDepth({ from, output }: Wire, depth: number, scope: string | undefined): number {
	if (isClaimNode(from)) return output === 0 ? depth + 1 : depth;
	if (!isPackageNode(from, 'idempotencyKey', 'confirm', 'release')) return depth;
	const named = getLiteralName(from, 'scope');
	if (named === undefined || scope === undefined) return depth - 1;
	return named === scope ? -1 : Math.max(depth - 1, 0);
}

/** The Loop Over Items nodes whose body contains the node, innermost first. */
export function findEnclosingLoops(graph: WorkflowGraph, node: WorkflowNode): WorkflowNode[] {
	return graph.nodes
		.filter((loop) => isLoopNode(loop) && loop !== node && graph.getLoopBody(loop).has(node))
		.sort((a, b) => graph.getLoopBody(a).size - graph.getLoopBody(b).size);
}

function findClaimRegion(graph: WorkflowGraph, claim: WorkflowNode): ClaimRegion {
	const scope = getLiteralName(claim, 'scope');
	const enclosingLoops = findEnclosingLoops(graph, claim);
	// What follows Done belongs to the whole loop, unless the claims are confirmed there.
	const endsRegion = (node: WorkflowNode) =>
		node === claim || (enclosingLoops.includes(node) && !confirmsAfterDone(graph, node, claim));
	const byDepth = [new Set(graph.getOutgoing(claim.name, 0))];
	const queue = [...byDepth[0]!].map((wire) => ({ wire, depth: 0 }));
	const confirms = new Set<WorkflowNode>();
	for (const { wire, depth } of queue) {
		if (endsRegion(wire.to)) continue;
		const settles = getNextDepth({ ...wire, from: wire.to }, depth, scope) < 0;
		if (settles && isConfirmNode(wire.to)) confirms.add(wire.to);
		for (const next of graph.getNextWires(wire)) {
			const nextDepth = getNextDepth(next, depth, scope);
			if (nextDepth < 0 || nextDepth > MAX_NESTED_CLAIMS || byDepth[nextDepth]?.has(next)) continue;
			(byDepth[nextDepth] ??= new Set()).add(next);
			queue.push({ wire: next, depth: nextDepth });
		}
	}
	const wires = [...byDepth[0]!];
	const nodes = [...new Set(wires.map(({ to }) => to))].filter((node) => node !== claim);
	const working = [...new Set(queue.map(({ wire }) => wire.to))].filter(
		(node) => !node.disabled && node !== claim && isWorkNode(graph, node),
	);
	const byRole = Map.groupBy(working, (node) => graph.getFacts(node).role);
	return {
		nodes,
		calls: byRole.get('effect') ?? byRole.get('read') ?? [],
		effects: nodes.filter((node) => graph.hasEffect(node) && isWorkNode(graph, node)),
		confirms: [...confirms],
		enclosingLoops,
		startsSubWorkflow: nodes.some(
			(node) =>
				isBuiltInNode(node, 'executeWorkflow') && getOptions(node).waitForSubWorkflow === false,
		),
	};
}

function confirmsAfterDone(graph: WorkflowGraph, loop: WorkflowNode, claim: WorkflowNode): boolean {
	const body = graph.getLoopBody(loop);
	const returning = graph.getIncoming(loop.name).filter(({ from }) => body.has(from));
	return graph.traceNodes(returning, ({ from }) => from !== claim).some(isConfirmNode);
}

export const getClaimRegion = (graph: WorkflowGraph, claim: WorkflowNode) =>
	graph.memoize(findClaimRegion, claim);

/** The nodes that can receive an item whose `idempotency` field an earlier node has dropped. */
function findNodesWithoutClaimField(graph: WorkflowGraph): Set<WorkflowNode> {
	const droppers = graph.nodes.filter(
		(node) => !node.disabled && !graph.getFacts(node).keepsFields,
	);
	// Retry restores the item as it entered the loop, and Claim and a combining Merge can add the field.
	const keepsMissing = (wire: Wire) =>
		!isRetryWire(wire) &&
		!isPackageNode(wire.from, 'idempotencyKey', 'claim', 'deriveKey', 'extendLease') &&
		!(isBuiltInNode(wire.from, 'merge') && graph.getFacts(wire.from).batchUse === 'whole');
	const start = droppers.flatMap(({ name }) => graph.getOutgoing(name, 0));
	return new Set(graph.traceNodes(start, keepsMissing));
}

/** Whether the node's requests carry an idempotency key that is the same on every attempt. */
export function sendsIdempotencyKey(graph: WorkflowGraph, node: WorkflowNode): boolean {
	const { keySource } = graph.getFacts(node);
	if (keySource !== 'input') return keySource === 'other';
	return !graph.memoize(findNodesWithoutClaimField, undefined).has(node);
}

/** The effects of a claim that a second run would repeat, even at a destination that honours keys. */
export function findEffectsWithoutKey(graph: WorkflowGraph, claim: WorkflowNode): WorkflowNode[] {
	return getClaimRegion(graph, claim).effects.filter(
		(node) => !graph.getFacts(node).isIdempotent && !sendsIdempotencyKey(graph, node),
	);
}

/** Whether the claim's work cannot be recorded as done without the node. */
export function isRequiredEffect(graph: WorkflowGraph, node: WorkflowNode): boolean {
	return graph.getFacts(node).role === 'effect' && leadsToConfirm(graph, node);
}
