import type {
	IDataObject,
	IExecuteData,
	IExecuteFunctions,
	INodeExecutionData,
} from 'n8n-workflow';
import { isBuiltInNode, isPackageNode, type WorkflowNode } from '../core/analyzer/workflow-json.ts';
import type { JsonObject } from '../policy/json.ts';
import { paced } from '../policy/pace.ts';
import { Problem } from '../policy/problem.ts';
import { requireNode } from '../policy/runtime.ts';
import { toNodeError } from './errors.ts';
import { getWorkflowGraph } from './execution/analysis.ts';
import { executeControlRun } from './execution/retry-guard.ts';
import { overrideRunSettings, stopOnError } from './internals/control-runs.ts';
import { saveNotes, type Note } from './notes.ts';
import { parametersOf, type Parameters } from './parameter.ts';

export interface Routing {
	/** How many outputs the operation has, not counting n8n's error output. One by default. */
	outputs?: number;
	/** A gate's first output means "go ahead", so under "Continue" its faults take the last one. */
	gate?: boolean;
	/** The gate sorts items after their work, so its fault says nothing about that work. */
	afterWork?: boolean;
	/** The node stores its items, so they are lost if it cannot and no other node receives them. */
	storesItems?: boolean;
	/** The gate itself tells the sender of a fault, so the sender keeps the item. */
	answersFaults?: boolean;
	/** The part of an input item that may be shown beside a fault. All of it by default. */
	faultJson?: (item: INodeExecutionData) => JsonObject;
}

type Reader<T> = (item: INodeExecutionData, index: number) => T | Promise<T>;

interface Sent {
	index: number;
	item: INodeExecutionData;
	note?: Note;
}

/** One run of a node: its input, and where each item goes. */
export class Batch {
	readonly context: IExecuteFunctions;
	readonly items: INodeExecutionData[];
	readonly parameters: Parameters;
	readonly #routing: Routing;
	readonly #sent: Sent[][];
	readonly #settled: boolean[];
	#stop?: Error;

	constructor(context: IExecuteFunctions, routing: Routing) {
		this.context = context;
		this.items = context.getInputData();
		this.parameters = parametersOf(context);
		this.#settled = this.items.map(() => false);
		this.#routing = routing;
		const errorOutput = context.getExecuteData().node.onError === 'continueErrorOutput';
		this.#sent = Array.from({ length: (routing.outputs ?? 1) + Number(errorOutput) }, () => []);
	}

	/** Whether an item's fault will stop the node. */
	get isStopped(): boolean {
		return this.#stop !== undefined;
	}

	/** Reads every item before any work. A bad item stops the node here, unless it may continue. */
	async read<T extends object>(reader: Reader<T>) {
		const results = await this.readLeniently<T>((item, index) => {
			if (this.#stop) throw this.#stop;
			return reader(item, index);
		});
		if (this.#stop) throw this.#stop;
		return results;
	}

	/**
	 * For nodes that record work already done: a bad item stops the node only after the work on the
	 * others, whose record would otherwise be lost.
	 */
	async readLeniently<T extends object>(reader: Reader<T>) {
		const results: Array<T & { index: number }> = [];
		for await (const [index, item] of paced(this.items.entries())) {
			try {
				results.push(Object.assign(await reader(item, index), { index }));
			} catch (fault) {
				this.fail(index, fault);
			}
		}
		return results;
	}

	/** Reads a query for each item, such as a list's filter, and keeps one of each that differs. */
	async readDistinct<T extends object>(reader: (index: number) => T) {
		const queries = await this.read((_, index) => reader(index));
		const distinct = Map.groupBy(queries, (query) => JSON.stringify({ ...query, index: 0 }));
		return [...distinct.values()].map(([first]) => first!);
	}

	/** Sends input item `index` on, with its binary data and pairing, and `added` in its JSON. */
	pass(output: number, index: number, added?: JsonObject, note?: Note): void {
		const { json, binary } = this.items[index]!;
		this.send(output, index, { json: added ? { ...json, ...added } : json, binary }, note);
	}

	/** Sends other content, paired with input item `index`. */
	send(
		output: number,
		index: number,
		{ json, binary }: { json: object; binary?: INodeExecutionData['binary'] },
		note?: Note,
	): void {
		const item: INodeExecutionData = { json: json as IDataObject, pairedItem: { item: index } };
		if (binary) item.binary = binary;
		this.#sent[output]!.push({ index, item, note });
		this.#settled[index] = true;
	}

	/** Reports a fault of one item, in the way that the node's On Error setting asks for. */
	fail(index: number, fault: unknown): void {
		const { node } = this.context.getExecuteData();
		if (this.context.continueOnFail()) this.#sendFault(index, fault, ` [item ${index}]`);
		else this.#stop ??= toNodeError(node, fault, index);
	}

	/** Reports a fault that is no single item's, such as a database that is down. */
	failRest(fault: unknown): void {
		if (fault === this.#stop) return;
		const { gate, afterWork, storesItems, answersFaults } = this.#routing;
		// Otherwise the execution would succeed, and a webhook's sender would get 200, with the items gone.
		const wouldLoseItems =
			((gate && !afterWork && !answersFaults) || storesItems) && !this.#handlesFaults();
		if (wouldLoseItems) stopOnError(this.context);
		if (wouldLoseItems || !this.context.continueOnFail()) {
			this.#stop = toNodeError(this.context.getExecuteData().node, fault);
			return;
		}
		for (const index of this.items.keys()) {
			if (!this.#settled[index]) this.#sendFault(index, fault, '');
		}
	}

	/** Stops the execution whatever the node's On Error setting is, because no output is safe to use. */
	refuse(problem: Problem): never {
		stopOnError(this.context);
		throw (this.#stop = toNodeError(this.context.getExecuteData().node, problem));
	}

	/** The nodes that this node's faults reach under "Continue". */
	getFaultReceivers(): WorkflowNode[] {
		const graph = getWorkflowGraph(this.context);
		return graph.traceNodes(
			graph.getOutgoing(this.context.getExecuteData().node.name, this.#faultOutput),
		);
	}

	/** Shows a message above the node's output in the editor. */
	hint(message: string): void {
		this.context.addExecutionHints({ message, type: 'warning', location: 'outputPane' });
	}

	/** For trouble that does not stop the work: a hint, and a line in n8n's log. */
	warn(message: string): void {
		this.hint(message);
		this.context.logger.warn(`${this.context.getExecuteData().node.name}: ${message}`);
	}

	finish(): INodeExecutionData[][] {
		if (this.#stop) throw this.#stop;
		for (const sent of this.#sent) sent.sort((a, b) => a.index - b.index);
		saveNotes(
			this.context,
			this.#sent.map((sent) => sent.map(({ note }) => note ?? null)),
		);
		return this.#sent.map((sent) => sent.map(({ item }) => item));
	}

	get #faultOutput(): number {
		const { gate, outputs = 1 } = this.#routing;
		return gate || this.#sent.length > outputs ? this.#sent.length - 1 : 0;
	}

	/** Whether a node can store or report the faults, unlike No Operation or an unconnected output. */
	#handlesFaults(): boolean {
		const graph = getWorkflowGraph(this.context);
		return this.getFaultReceivers().some(
			(node) =>
				graph.hasEffect(node) ||
				isBuiltInNode(node, 'respondToWebhook', 'stopAndError') ||
				['deadLetterWrite', 'backoffWait', 'errorReport'].some((type) => isPackageNode(node, type)),
		);
	}

	#sendFault(index: number, fault: unknown, where: string): void {
		const { gate = false, afterWork, faultJson } = this.#routing;
		const item = this.items[index]!;
		const known = fault instanceof Problem;
		const message = fault instanceof Error ? fault.message : String(fault);
		const error = `${message}${where}${known ? `. ${fault.advice}` : ''}`;
		this.send(
			this.#faultOutput,
			index,
			{ json: { ...(faultJson?.(item) ?? item.json), error }, binary: item.binary },
			{
				fault: {
					message: error,
					temporary: known && fault.temporary,
					beforeWork: gate && !afterWork,
				},
			},
		);
	}
}

/** Without word of an execution's end, claims, locks and alerts would stay open in silence. */
function requireN8n(context: IExecuteFunctions): void {
	if (!context.onExecutionFinish)
		throw new Problem('This package needs n8n 2.33 or later', 'Update n8n');
}

/** Results by engine run, because Retry On Fail reruns a node whose first item has `json.error`. */
const finished = new WeakMap<IExecuteData, INodeExecutionData[][]>();

/**
 * The item loop of every node. It never throws under a "Continue" setting, because the engine would
 * then send the untouched input out of the first output, through any gate.
 */
export async function runBatch(
	context: IExecuteFunctions,
	routing: Routing,
	work: (batch: Batch) => Promise<void> | void,
): Promise<INodeExecutionData[][] | null> {
	// For null, the engine records no run.
	if (executeControlRun(context)) return null;
	const run = context.getExecuteData();
	const earlier = finished.get(run);
	if (earlier) return earlier;

	const batch = new Batch(context, routing);
	let complete = true;
	try {
		requireNode();
		requireN8n(context);
		await work(batch);
	} catch (fault) {
		complete = false;
		batch.failRest(fault);
	}
	const outputs = batch.finish();
	const rerouted = run.node.onError === 'continueErrorOutput';
	if (complete || rerouted) finished.set(run, outputs);

	// Left as they are, the engine would put an empty item on a gate's first output, and move items that
	// have their own `error` field to the error output.
	overrideRunSettings(context, {
		...((routing.outputs ?? 1) > 1 && { alwaysOutputData: false }),
		...(rerouted && { onError: 'continueRegularOutput' }),
	});
	return outputs;
}
