import type {
	IExecuteData,
	IExecuteFunctions,
	INodeExecutionData,
	ISourceData,
	Workflow,
} from 'n8n-workflow';
import { getExecutionStack, getWorkflow } from './internals/engine.ts';

/** Input items by number, of which the first `gone` have left the node. */
export interface Line {
	indexes: number[];
	gone: number;
}

/** What a node leaves for a further run of itself. n8n saves it with the execution, so it is plain JSON. */
interface Sequel {
	items: INodeExecutionData[];
	source: ISourceData | null;
	held: Line[];
	state: unknown;
}

type Run = IExecuteData & { reliabilitySequel?: Sequel };

export const isSequel = (run: Run) => run.reliabilitySequel !== undefined;

export const indexesIn = (lines: Line[]) =>
	lines.flatMap(({ indexes, gone }) => indexes.slice(gone));

/** The input of a further run, its source, and the numbers of the items in it that have not left. */
export function heldBy({ reliabilitySequel: sequel }: Run) {
	return sequel && { items: sequel.items, source: sequel.source, indexes: indexesIn(sequel.held) };
}

/** Gives a further run the input of the first, so that items keep their numbers and so their pairing. */
export function restoreInput(context: IExecuteFunctions): void {
	const { reliabilitySequel: sequel, source }: Run = context.getExecuteData();
	if (!sequel) return;
	context.getInputData = () => sequel.items;
	if (source?.main) source.main[0] = sequel.source;
}

/** n8n shows a failed run's input to error workflows. It must not include items that have left. */
export function narrowInput(context: IExecuteFunctions, held: Line[]): void {
	const run: Run = context.getExecuteData();
	const sequel = run.reliabilitySequel;
	if (!sequel) return;
	sequel.held = held;
	run.data = { main: [indexesIn(held).map((index) => sequel.items[index]!)] };
	run.source = { main: [null] };
}

/**
 * The runs that the engine has yet to make. A node lets all its output go at once, so one that must
 * let items go at different times puts a further run of itself here.
 */
export class Agenda {
	readonly workflow: Workflow;
	readonly #context: IExecuteFunctions;
	readonly #run: Run;
	readonly #stack: Run[];

	constructor(context: IExecuteFunctions) {
		this.workflow = getWorkflow(context);
		this.#context = context;
		this.#run = context.getExecuteData();
		this.#stack = getExecutionStack(context);
	}

	/** What the run before left for this one. */
	get state(): unknown {
		return this.#run.reliabilitySequel?.state;
	}

	/** What this node has left for a run that is still to come. */
	get stateAhead(): unknown {
		const own = this.#stack.find((run) => run.node.name === this.#run.node.name && isSequel(run));
		return own?.reliabilitySequel!.state;
	}

	/** The older execution order finishes no branch before it starts the next. */
	get isDepthFirst(): boolean {
		return this.workflow.settings.executionOrder === 'v1';
	}

	/** The runs to come of the nodes after the one named. */
	runsAfter(name: string): IExecuteData[] {
		const after = this.#stack.length > 0 ? this.workflow.getChildNodes(name) : [];
		return this.#stack.filter(({ node }) => node.name !== name && after.includes(node.name));
	}

	/** Runs this node again once the nodes after it have had this run's output. */
	runAgain(state: unknown, held: Line[]): void {
		this.#insert(this.isDepthFirst ? 0 : this.#stack.length, state, held);
	}

	/** Runs this node again after the last run that matches. False if none does. */
	runAfter(matches: (run: IExecuteData) => boolean, state: unknown): boolean {
		const last = this.#stack.findLastIndex(matches);
		if (last >= 0) this.#insert(last + 1, state, []);
		return last >= 0;
	}

	#insert(at: number, state: unknown, held: Line[]): void {
		const items = this.#context.getInputData();
		const source = this.#run.source?.main?.[0] ?? null;
		this.#stack.splice(at, 0, {
			node: this.workflow.getNode(this.#run.node.name)!,
			source: { main: [source] },
			// The engine copies a run's input, which for the whole batch on every run would be quadratic.
			data: { main: [items.slice(0, 1)] },
			reliabilitySequel: { items, source, held, state },
		});
	}
}
