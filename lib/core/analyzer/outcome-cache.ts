import chunk from 'lodash/chunk';
import type { ExecutionGraph } from './execution-graph.ts';
import type { ItemOutcome } from './outcome-events.ts';
import type { Link, RunItem, Step } from './run-data.ts';

export type Vertex<Item extends RunItem> = Step<Item> | Link<Item>;

const CHUNK_SIZE = 64;

/**
 * The outcomes that all nodes of an execution share. When an item moves on, only it and its ancestors are
 * computed again, so a node in a loop over one claim's lines does not read every line in each run.
 */
export class OutcomeCache<Item extends RunItem> {
	readonly #execution: ExecutionGraph<Item>;
	readonly #outcomes = new Map<Vertex<Item>, ItemOutcome<Item>>();
	readonly #chunks = new Map<Link<Item>, Array<Link<Item>>>();
	readonly #chunkOfChild = new Map<Step<Item>, Link<Item>>();
	#reader?: { id: object; inputs: Array<Step<Item>> };

	constructor(execution: ExecutionGraph<Item>) {
		this.#execution = execution;
		execution.onChange((steps) => this.#invalidate(steps as Array<Step<Item>>));
	}

	get(vertex: Vertex<Item>): ItemOutcome<Item> | undefined {
		return this.#outcomes.get(vertex);
	}

	set(vertex: Vertex<Item>, outcome: ItemOutcome<Item>): void {
		this.#outcomes.set(vertex, outcome);
	}

	/** The outcomes of a running node's `inputs` hold only for that node's reader. */
	setReader(id: object, inputs: Array<Step<Item>>): void {
		if (this.#reader?.id === id) return;
		this.#invalidate(this.#reader?.inputs ?? []);
		this.#invalidate(inputs);
		this.#reader = { id, inputs };
	}

	/** The link as several with fewer children, each of which is cached by itself. */
	splitLink(link: Link<Item>): Array<Link<Item>> {
		if (link.children.length <= CHUNK_SIZE) return [link];
		return this.#chunks.getOrInsertComputed(link, () =>
			chunk(link.children, CHUNK_SIZE).map((children) => {
				const part = { ...link, children };
				for (const child of children) this.#chunkOfChild.set(child, part);
				return part;
			}),
		);
	}

	#invalidate(steps: Array<Step<Item>>): void {
		const stale: Array<Vertex<Item> | undefined> = [...steps];
		for (const vertex of stale) {
			// An outcome is cached only with all those that it was computed from.
			if (!vertex || !this.#outcomes.delete(vertex)) continue;
			if ('parents' in vertex) for (const parent of vertex.parents) stale.push(parent);
			else stale.push(this.#chunkOfChild.get(vertex) ?? this.#execution.getParentLink(vertex));
		}
	}
}
