import { linkItems } from './item-pairing.ts';
import {
	getRunMetadata,
	type Link,
	type RunData,
	type RunItem,
	type RunSource,
	type RunTask,
	type Step,
} from './run-data.ts';
import type { WorkflowGraph } from './workflow-graph.ts';

/** One run of one node, with the items that it received and put out. */
export interface NodeRun<Item extends RunItem = RunItem> {
	node: string;
	task: RunTask<Item>;
	outputs: Array<Array<Step<Item>>>;
	/** Undefined until the run's items have been linked. */
	inputs?: Array<Step<Item>>;
}

/** What the graph has found out about one step. The properties avoid a map lookup for each item. */
interface LinkedStep<Item extends RunItem> extends Step<Item> {
	parentLink?: Link<Item>;
	childLinks?: Array<Link<Item>>;
}

const NO_STEPS: never[] = [];

/**
 * The items of one execution and the links between them. It reads n8n's run data, because the data proxy
 * returns only an ancestor's item: not the output that it took, its node's error, or its descendants.
 * Runs are indexed on first use and never again, so one instance serves all nodes of an execution.
 */
export class ExecutionGraph<Item extends RunItem = RunItem> {
	readonly workflow: WorkflowGraph;
	readonly #runData: RunData<Item>;
	readonly #pinnedNodes: Set<string>;
	readonly #runs = new Map<RunTask<Item>, NodeRun<Item>>();
	readonly #indexedCounts = new Map<string, number>();
	/** By the items of one output of one run, then by the name of the node that received them. */
	readonly #consumers = new Map<Array<Step<Item>>, Map<string, NodeRun<Item> | 'started'>>();
	readonly #listeners: Array<(steps: Step[]) => void> = [];

	constructor(workflow: WorkflowGraph, runData: RunData<Item>, pinnedNodes: string[] = []) {
		this.workflow = workflow;
		this.#runData = runData;
		this.#pinnedNodes = new Set(pinnedNodes);
	}

	isPinned(name: string): boolean {
		return this.#pinnedNodes.has(name);
	}

	getTasks(name: string): Array<RunTask<Item>> {
		return Object.hasOwn(this.#runData, name) ? this.#runData[name]! : NO_STEPS;
	}

	getRun(name: string, runIndex: number): NodeRun<Item> | undefined {
		const task = this.getTasks(name)[runIndex];
		return task && this.#runs.getOrInsertComputed(task, () => createRun(name, runIndex, task));
	}

	/** The items of one output of one run. */
	getSteps(source: RunSource | null | undefined): Array<Step<Item>> {
		const run = source && this.getRun(source.previousNode, source.previousNodeRun ?? 0);
		return run?.outputs[source!.previousNodeOutput ?? 0] ?? NO_STEPS;
	}

	/** The link to the items that this one was made from. A trigger's items have none. */
	getParentLink(step: Step<Item>): Link<Item> | undefined {
		const linked: LinkedStep<Item> = step;
		const run = !linked.parentLink && step.task && this.#runs.get(step.task);
		if (run) this.#linkRun(run);
		return linked.parentLink;
	}

	getParents(step: Step<Item>): Array<Step<Item>> {
		return this.getParentLink(step)?.parents ?? NO_STEPS;
	}

	/** The item that this one was made from, if there is exactly one. */
	getParent(step: Step<Item>): Step<Item> | undefined {
		const parents = this.getParents(step);
		return parents.length === 1 ? parents[0] : undefined;
	}

	/** The step and its ancestors, nearest first, as far as there is a single line. */
	*getPath(from: Step<Item> | undefined): Generator<Step<Item>> {
		for (let step = from; step; step = this.getParent(step)) yield step;
	}

	/** The links to the items made from this one. Call `indexRuns` first. */
	getChildLinks(step: Step<Item>): Array<Link<Item>> {
		return (step as LinkedStep<Item>).childLinks ?? NO_STEPS;
	}

	/** The run of node `name` that received this item, or `started` if it began and left no record. */
	getConsumer(step: Step<Item>, name: string): NodeRun<Item> | 'started' | undefined {
		const siblings = step.task && this.#runs.get(step.task)?.outputs[step.output];
		return siblings && this.#consumers.get(siblings)?.get(name);
	}

	/** Records that a node has begun to run, which the run data shows only when it has finished. */
	markStarted(name: string, sources: Array<RunSource | null>): void {
		for (const steps of sources.map((source) => this.getSteps(source))) {
			this.#getConsumers(steps).getOrInsert(name, 'started');
			this.#notifyListeners(steps);
		}
	}

	/** Calls `listener` with the items that have gained a consumer or a child. */
	onChange(listener: (steps: Step[]) => void): void {
		this.#listeners.push(listener);
	}

	#notifyListeners(steps: Array<Step<Item>>): void {
		for (const listener of this.#listeners) listener(steps);
	}

	/** Links the runs of `names` that have finished since the last call. */
	indexRuns(names: Iterable<string>): void {
		for (const name of names) {
			const { length } = this.getTasks(name);
			for (let index = this.#indexedCounts.get(name) ?? 0; index < length; index++) {
				const run = this.getRun(name, index);
				if (run) this.#linkRun(run);
			}
			this.#indexedCounts.set(name, length);
		}
	}

	#getConsumers(steps: Array<Step<Item>>) {
		return this.#consumers.getOrInsertComputed(steps, () => new Map());
	}

	/** After an agent's tool call, n8n records output 0 as the agent's source, whichever output fed it. */
	#getSources({ node, task }: NodeRun<Item>): Array<RunSource | null> {
		return task.source.map((source) => {
			const wires = this.workflow
				.getIncoming(node)
				.filter(({ from }) => from.name === source?.previousNode);
			return source && wires.length === 1
				? { ...source, previousNodeOutput: wires[0]!.output }
				: source;
		});
	}

	#linkRun(run: NodeRun<Item>): void {
		if (run.inputs) return;
		const { task, node } = run;
		const outputs = run.outputs.length === 1 ? run.outputs[0]! : run.outputs.flat();
		// The items of a replay start here, although n8n pairs them with the restored runs.
		const startsHere = getRunMetadata(task).reliabilityRestored || outputs[0]?.note?.replayed;
		const byInput = startsHere ? [] : this.#getSources(run).map((source) => this.getSteps(source));
		const inputs = (run.inputs = byInput.length === 1 ? byInput[0]! : byInput.flat());
		if (!byInput.length) return;
		for (const steps of byInput) this.#getConsumers(steps).set(node, run);

		const links: Array<Link<Item>> = task.data
			? linkItems({
					graph: this.workflow,
					node: this.workflow.getNode(node),
					isPinned: this.isPinned(node),
					inputs,
					outputs,
					resolvePair: ({ item, input = 0, sourceOverwrite }) =>
						(sourceOverwrite ? this.getSteps(sourceOverwrite) : byInput[input])?.[item],
					getParents: (step) => this.getParents(step),
				})
			: [{ parents: inputs, children: outputs }];
		for (const link of links) {
			for (const child of link.children as Array<LinkedStep<Item>>) child.parentLink = link;
			for (const parent of link.parents as Array<LinkedStep<Item>>)
				(parent.childLinks ??= []).push(link);
			this.#notifyListeners(link.parents);
		}
		this.#notifyListeners(inputs);
	}
}

function createRun<Item extends RunItem>(
	node: string,
	run: number,
	task: RunTask<Item>,
): NodeRun<Item> {
	const notes = getRunMetadata(task).reliabilityNotes;
	const createStep = (item: Item, output: number, index: number): LinkedStep<Item> => ({
		node,
		run,
		output,
		index,
		item,
		task,
		note: notes?.[output]?.[index] ?? undefined,
		parentLink: undefined,
		childLinks: undefined,
	});
	const outputs = task.data
		? (task.data.main ?? []).map((items, output) =>
				(items ?? []).map((item, index) => createStep(item, output, index)),
			)
		: [[createStep({ json: {} } as Item, -1, 0)]];
	return { node, task, outputs };
}
