import type { ExecutionGraph } from './execution-graph.ts';
import { getDepth, type HeldClaim, type ItemClaims } from './item-claims.ts';
import { OutcomeCache } from './outcome-cache.ts';
import { EMPTY_OUTCOME, mergeOutcomes, type ItemOutcome } from './outcome-events.ts';
import { OutcomeWalk, type Boundary, type CurrentRun } from './outcome-walk.ts';
import type { RunItem, Step } from './run-data.ts';
import type { WorkflowGraph } from './workflow-graph.ts';

/** By execution, then by boundary. */
const caches = new WeakMap<object, Map<string, unknown>>();

const findDescendantNames = (graph: WorkflowGraph, name: string) =>
	graph.nodes
		.filter((node) => graph.getAncestors(node.name).has(graph.getNode(name)!))
		.map((node) => node.name);

/** Reads from the run data what happened to an item. One instance serves one run of one node. */
export class OutcomeReader<Item extends RunItem = RunItem> {
	readonly #execution: ExecutionGraph<Item>;
	readonly #claims: ItemClaims<Item>;
	readonly #current?: CurrentRun<Item>;
	readonly #walks = new Map<string, OutcomeWalk<Item>>();
	readonly #indexedRoots = new Set<string>();

	constructor(
		execution: ExecutionGraph<Item>,
		claims: ItemClaims<Item>,
		current?: CurrentRun<Item>,
	) {
		this.#execution = execution;
		this.#claims = claims;
		this.#current = current;
	}

	/** Everything that ran for a claimed item between its Claim and its Confirm. */
	getClaimOutcome({ steps, depth, ref }: HeldClaim<Item>): ItemOutcome<Item> {
		const walk = this.#getWalk(steps[0]!, { depth, scope: ref.scope });
		return steps.reduce<ItemOutcome<Item>>(
			(all, step) => mergeOutcomes(all, walk.getOutcome(step)),
			EMPTY_OUTCOME,
		);
	}

	/** Everything that ran for the item after it entered one of `targets`, which a retry would run again. */
	getOutcomeAfter(step: Step<Item>, targets: string[]): ItemOutcome<Item> {
		return this.#getWalk(step, { depth: Infinity }).getPartialOutcome(step, targets);
	}

	/** What ran for the item outside the protection of any later Claim. */
	getUnclaimedOutcome(step: Step<Item>): ItemOutcome<Item> {
		const depth = getDepth(this.#claims.getState(step));
		return this.#getWalk(step, { depth, skipsNested: true }).getOutcome(step);
	}

	#getWalk({ node }: Step<Item>, boundary: Boundary): OutcomeWalk<Item> {
		if (!this.#indexedRoots.has(node)) {
			this.#execution.indexRuns(this.#execution.workflow.memoize(findDescendantNames, node));
			this.#indexedRoots.add(node);
		}
		const id = `${boundary.depth} ${boundary.skipsNested} ${boundary.scope}`;
		return this.#walks.getOrInsertComputed(id, () => {
			const cache = caches
				.getOrInsertComputed(this.#execution, () => new Map())
				.getOrInsertComputed(id, () => new OutcomeCache(this.#execution)) as OutcomeCache<Item>;
			return new OutcomeWalk(this.#execution, this.#claims, boundary, cache, this.#current);
		});
	}
}
