import type { INode, INodeParameters } from 'n8n-workflow';
import type { Random } from '../runtime/random.mts';
import { ourNode, stockNode, type Credential } from '../runtime/workflow.mts';

export interface Order {
	id: string;
	/** Whether a filter on the canvas drops it. */
	skip: boolean;
	rank: number;
	lines: Array<{ line: number }>;
}

/** A request that the canvas must make once for each order, or for each of its lines. */
export interface ExpectedCall {
	path: string;
	isPerLine: boolean;
	/** Whether a filter lies before it, so that orders with `skip` do not reach it. */
	followsFilter: boolean;
}

export interface Environment {
	credential: Credential;
	vendorUrl: string;
	subWorkflowId: string;
}

/** Collects the nodes and wires of one canvas, and what the ledger must show for it. */
export class CanvasBuilder {
	readonly random: Random;
	readonly environment: Environment;
	readonly scope: string;
	readonly nodes: INode[] = [];
	readonly wires: string[] = [];
	readonly calls: ExpectedCall[] = [];
	/** The faults for which the package may refuse the canvas. */
	readonly wiringFaults: string[] = [];
	/** What makes a person necessary after a mere rejection, although the wiring is right. */
	readonly manualCauses: string[] = [];
	/** The outputs from which the next node takes its items. */
	ends: string[] = [];
	isSafeToRepeat = false;
	isFiltered = false;
	isPerLine = false;
	isAggregated = false;
	isSideBranch = false;
	/** Whether n8n's own pairing still leads each item back to its Claim. */
	isPaired = true;
	/** The Loop Over Items node whose body is being built. */
	loop?: string;

	constructor(random: Random, environment: Environment, scope: string) {
		this.scope = scope;
		this.random = random;
		this.environment = environment;
	}

	addStockNode(
		name: string,
		type: string,
		parameters: INodeParameters = {},
		settings: Partial<Omit<INode, 'credentials'>> = {},
	): string {
		return this.#addNode(stockNode(name, type, parameters, settings));
	}

	addPackageNode(name: string, type: string, parameters: INodeParameters = {}): string {
		const credentials = type === 'backoffWait' ? [] : [this.environment.credential];
		return this.#addNode(ourNode(name, type, parameters, { credentials }));
	}

	connect(sources: string | string[], target: string): void {
		for (const source of [sources].flat()) this.wires.push(`${source} > ${target}`);
	}

	/** Connects the current ends to `node`, and makes its first output the only end. */
	append(node: string): string {
		this.connect(this.ends, node);
		this.ends = [node];
		return node;
	}

	#addNode(node: INode): string {
		const count = this.nodes.filter(({ name }) => name.replace(/ \d+$/, '') === node.name).length;
		const name = count === 0 ? node.name : `${node.name} ${count + 1}`;
		// n8n runs branches from the top of the canvas down, so a random height gives every order of them.
		this.nodes.push({
			...node,
			name,
			position: [this.nodes.length * 200, this.random.nextInteger(0, 2000)],
		});
		return name;
	}
}

/** The parameters of an If or Filter node that passes the items for which `expression` is true. */
export function buildCondition(expression: string): INodeParameters {
	const operator = { type: 'boolean', operation: 'true', singleValue: true };
	return {
		conditions: {
			options: { caseSensitive: true, typeValidation: 'strict', version: 2 },
			combinator: 'and',
			conditions: [
				{ id: 'condition', leftValue: `={{ ${expression} }}`, rightValue: '', operator },
			],
		},
	};
}
