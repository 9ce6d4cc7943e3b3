import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { analyzeNode, type NodeFacts } from './node-facts.ts';
import {
	isBuiltInNode,
	isPackageNode,
	type WorkflowJson,
	type WorkflowNode,
} from './workflow-json.ts';

/** One main connection. */
export interface Wire {
	from: WorkflowNode;
	output: number;
	to: WorkflowNode;
	input: number;
}

export const isLoopNode = (node?: WorkflowNode) => isBuiltInNode(node, 'splitInBatches');

/** The index of the output that feeds a loop's body. The other output, if there is one, is Done. */
export const getLoopOutput = ({ typeVersion = 1 }: WorkflowNode) => (typeVersion >= 3 ? 1 : 0);

/** Whether the wire starts at an output that carries only failed or blocked items. */
export function carriesFailures({ from, output }: Wire): boolean {
	if (isPackageNode(from, 'deadLetterWrite')) return true;
	if (isPackageNode(from, 'circuitBreaker') || isPackageNode(from, 'throttle')) return output > 0;
	if (isPackageNode(from, 'backoffWait')) return output > 0;
	if (from.onError !== 'continueErrorOutput' || isBuiltInNode(from, 'switch')) return false;
	if (isPackageNode(from, 'idempotencyKey', 'claim', 'skipDuplicates')) return output > 2;
	return output > (isBuiltInNode(from, 'if', 'splitInBatches') ? 1 : 0);
}

export const isRetryWire = ({ from, output }: Wire) =>
	output === 0 && isPackageNode(from, 'backoffWait');

/** The nodes and main connections of one workflow version, with memoized facts about them. */
export class WorkflowGraph {
	readonly nodes: WorkflowNode[];
	readonly #byName: Map<string, WorkflowNode>;
	readonly #outgoing: Map<string, Wire[]>;
	readonly #byOutput = new Map<string, Map<number, Wire[]>>();
	readonly #incoming: Map<string, Wire[]>;
	readonly #subNodes = new Map<string, WorkflowNode[]>();
	readonly #memos = new Map<object, Map<unknown, unknown>>();

	constructor({ nodes, connections }: WorkflowJson) {
		this.nodes = nodes;
		this.#byName = new Map(nodes.map((node) => [node.name, node]));
		const wires: Wire[] = [];
		for (const from of nodes) {
			const byType = Object.hasOwn(connections, from.name) ? connections[from.name]! : {};
			for (const [type, outputs] of Object.entries(byType)) {
				for (const [output, targets] of outputs.entries()) {
					for (const { node, index: input } of targets ?? []) {
						const to = this.#byName.get(node);
						if (type !== 'main') this.#subNodes.getOrInsert(node, []).push(from);
						else if (to) wires.push({ from, output, to, input });
					}
				}
			}
		}
		this.#outgoing = Map.groupBy(wires, ({ from }) => from.name);
		for (const [name, own] of this.#outgoing)
			this.#byOutput.set(
				name,
				Map.groupBy(own, ({ output }) => output),
			);
		this.#incoming = Map.groupBy(wires, ({ to }) => to.name);
	}

	getNode(name: string): WorkflowNode | undefined {
		return this.#byName.get(name);
	}

	/** Computes `analyze(this, subject)` once for this workflow version. */
	memoize<Subject, Result>(
		analyze: (graph: WorkflowGraph, subject: Subject) => Result,
		subject: Subject,
	): Result {
		const results = this.#memos.getOrInsertComputed(analyze, () => new Map());
		return results.getOrInsertComputed(subject, () => analyze(this, subject)) as Result;
	}

	getFacts(node: WorkflowNode): NodeFacts {
		return this.memoize(analyzeWithSubNodes, node);
	}

	/** Whether the node is enabled and can change something outside the execution. */
	hasEffect(node: WorkflowNode): boolean {
		return !node.disabled && this.getFacts(node).role === 'effect';
	}

	getSubNodes(name: string): WorkflowNode[] {
		const found = new Set(this.#subNodes.get(name));
		for (const node of found)
			for (const inner of this.#subNodes.get(node.name) ?? []) found.add(inner);
		return [...found];
	}

	/** The wires from one output of a node, or from all of them. */
	getOutgoing(name: string, output?: number): Wire[] {
		return (
			(output === undefined ? this.#outgoing.get(name) : this.#byOutput.get(name)?.get(output)) ??
			[]
		);
	}

	getIncoming(name: string): Wire[] {
		return this.#incoming.get(name) ?? [];
	}

	/** The nodes from which a path leads to node `name`. */
	getAncestors(name: string): Set<WorkflowNode> {
		return this.memoize(findAncestors, name);
	}

	/** The nodes that a loop runs for each batch, which are those from which a wire leads back to it. */
	getLoopBody(loop: WorkflowNode): Set<WorkflowNode> {
		return this.memoize(findLoopBody, loop);
	}

	isInLoop(name: string, loopName: string): boolean {
		return this.getLoopBody(this.getNode(loopName)!).has(this.getNode(name)!);
	}

	/** The wires by which an item that arrives on `wire` can leave its target. */
	getNextWires({ from, to }: Wire): Wire[] {
		const outgoing = this.getOutgoing(to.name);
		if (to.disabled) return outgoing.filter(({ output }) => output === 0);
		if (!isLoopNode(to)) return outgoing;
		// An item that returns to its loop leaves by Done, and a new one enters the body.
		const isReturning = this.isInLoop(from.name, to.name);
		return outgoing.filter(({ output }) => (output === getLoopOutput(to)) !== isReturning);
	}

	/** `start` and every wire that an item can take after it, as far as `canFollow` allows. */
	traceWires(start: Wire[], canFollow: (wire: Wire) => boolean = () => true): Wire[] {
		const wires = new Set(start);
		for (const wire of wires) {
			for (const next of this.getNextWires(wire)) if (canFollow(next)) wires.add(next);
		}
		return [...wires];
	}

	/** The nodes that an item on one of the `start` wires can reach. */
	traceNodes(start: Wire[], canFollow?: (wire: Wire) => boolean): WorkflowNode[] {
		return [...new Set(this.traceWires(start, canFollow).map(({ to }) => to))];
	}
}

const analyzeWithSubNodes = (graph: WorkflowGraph, node: WorkflowNode) =>
	analyzeNode(node, graph.getSubNodes(node.name));

function findAncestors(graph: WorkflowGraph, name: string): Set<WorkflowNode> {
	const found = new Set(graph.getIncoming(name).map(({ from }) => from));
	for (const node of found) for (const { from } of graph.getIncoming(node.name)) found.add(from);
	return found;
}

/** The nodes that follow `start` on paths which pass only nodes that `canPass` accepts. */
function findReachable(
	graph: WorkflowGraph,
	start: WorkflowNode[],
	canPass: (node: WorkflowNode) => boolean,
): Set<WorkflowNode> {
	const found = new Set(start);
	for (const node of found) {
		if (canPass(node)) for (const { to } of graph.getOutgoing(node.name)) found.add(to);
	}
	return found;
}

function findLoopBody(graph: WorkflowGraph, loop: WorkflowNode): Set<WorkflowNode> {
	const entries = graph.nodes.filter(
		(node) =>
			graph.getIncoming(node.name).length === 0 && !isPackageNode(node, 'deadLetterTrigger'),
	);
	// A retry can lead from the body to a node before the loop, which does not make that node part of it.
	const heads = graph.getOutgoing(loop.name, getLoopOutput(loop)).map(({ to }) => to);
	const firstPass = findReachable(
		graph,
		heads,
		(node) => node !== loop && !isPackageNode(node, 'backoffWait'),
	);
	const before = findReachable(graph, entries, (node) => node !== loop);
	const isInside = (node: WorkflowNode) =>
		node !== loop && (!before.has(node) || firstPass.has(node));
	const found = findReachable(graph, heads, isInside);
	const ancestors = graph.getAncestors(loop.name);
	return new Set(
		found.values().filter((node) => (node === loop || isInside(node)) && ancestors.has(node)),
	);
}

const graphs = new LRUCache<string, WorkflowGraph>({ max: 200 });

/**
 * The graph of a workflow, cached by content. It holds a copy, so later changes to `workflow` are safe.
 * `getAnnotations` is called for each node when that content is first seen.
 */
export function analyzeWorkflow(
	workflow: WorkflowJson,
	getAnnotations?: (node: WorkflowNode) => WorkflowNode['annotations'],
): WorkflowGraph {
	const text = JSON.stringify(workflow);
	const digest = hash('sha1', text);
	const cached = graphs.get(digest);
	if (cached) return cached;
	const copy = JSON.parse(text) as WorkflowJson;
	for (const node of copy.nodes) node.annotations = getAnnotations?.(node);
	const graph = new WorkflowGraph(copy);
	graphs.set(digest, graph);
	return graph;
}
