import type { ItemSelector } from './expressions.ts';
import { leadsTo } from './work-paths.ts';
import type { Wire, WorkflowGraph } from './workflow-graph.ts';
import { getLiteralName, isClaimNode, isPackageNode, type WorkflowNode } from './workflow-json.ts';

/** What follows one Dead Letter Trigger. */
export interface ReplayPath {
	/** Whether every path meets a Claim before an effect, so that a key records what work began. */
	isGuarded: boolean;
	/** Whether every effect outside a Claim lies on the way to one, so that its Confirm proves the replay done. */
	hasNoEffectBesideClaim: boolean;
	/** The scopes of the first Claim nodes. Undefined if there is none, or an expression computes one. */
	scopes?: string[];
	treatsItemsIndependently: boolean;
}

function findReplayPath(graph: WorkflowGraph, trigger: WorkflowNode): ReplayPath {
	const start = graph.getOutgoing(trigger.name);
	const unguarded = graph.traceNodes(start, ({ from }) => !isClaimNode(from));
	const scopes = unguarded.filter(isClaimNode).map((claim) => getLiteralName(claim, 'scope'));
	return {
		isGuarded: scopes.length > 0 && !unguarded.some((node) => graph.hasEffect(node)),
		hasNoEffectBesideClaim: unguarded.every(
			(node) =>
				!graph.hasEffect(node) ||
				unguarded.some((claim) => isClaimNode(claim) && leadsTo(graph, node, claim)),
		),
		scopes: scopes.length > 0 && scopes.every((scope) => scope !== undefined) ? scopes : undefined,
		treatsItemsIndependently: graph
			.traceNodes(start)
			.every((node) => node.disabled || graph.getFacts(node).batchUse === 'independent'),
	};
}

export const getReplayPath = (graph: WorkflowGraph, trigger: WorkflowNode) =>
	graph.memoize(findReplayPath, trigger);

function findReplayWires(graph: WorkflowGraph): Wire[] {
	return graph.nodes
		.filter((node) => isPackageNode(node, 'deadLetterTrigger'))
		.flatMap(({ name }) => graph.getOutgoing(name));
}

/** The wires by which replayed items enter the workflow. */
export const getReplayWires = (graph: WorkflowGraph) => graph.memoize(findReplayWires, undefined);

/** How later nodes read one earlier node. */
export interface EarlierNode {
	name: string;
	selectors: Set<ItemSelector>;
	readsBinary: boolean;
}

function findEarlierNodes(graph: WorkflowGraph, entry: WorkflowNode): EarlierNode[] {
	const later = new Set([entry, ...graph.traceNodes(graph.getOutgoing(entry.name))]);
	const ancestors = [...graph.getAncestors(entry.name)].map(({ name }) => name);
	const found = new Map<string, EarlierNode>();
	for (const node of later) {
		const { references, readsBinary } = graph.getFacts(node);
		for (const { name, selector } of node.disabled ? [] : references) {
			for (const each of name === undefined ? ancestors : [name]) {
				const target = graph.getNode(each);
				const runsAgain = target === entry || (later.has(target!) && !ancestors.includes(each));
				if (!target || runsAgain || isPackageNode(target, 'deadLetterTrigger')) continue;
				const earlier = found.getOrInsert(each, { name: each, selectors: new Set(), readsBinary });
				earlier.selectors.add(selector);
				earlier.readsBinary ||= readsBinary;
			}
		}
	}
	return [...found.values()];
}

/** The nodes that a replay starting at `entry` does not run, but that its expressions or Code name. */
export const getEarlierNodes = (graph: WorkflowGraph, entry: WorkflowNode) =>
	graph.memoize(findEarlierNodes, entry);
