import { getClaimRef, type ClaimRef } from '../idempotency/item-refs.ts';
import { evaluateDag } from './evaluate-dag.ts';
import type { ExecutionGraph } from './execution-graph.ts';
import type { Link, RunItem, Step } from './run-data.ts';
import { startsFailure } from './step-failure.ts';
import { isConfirmNode } from './workflow-json.ts';

/** A key that the execution holds. */
export interface HeldClaim<Item extends RunItem = RunItem> {
	ref: ClaimRef & { token: string };
	/** Where the claim first appears: one output item of Claim, or the items that brought it from elsewhere. */
	steps: Array<Step<Item>>;
	/** Whether Claim ran in this execution, so that the run data shows everything done since. */
	isLocal: boolean;
	/** 1 for an outermost claim. */
	depth: number;
}

/** What an item inherits from its ancestors. Items that inherit the same share one object. */
export interface ItemState<Item extends RunItem = RunItem> {
	/** The claims that no Confirm has handled yet, outermost first. */
	claims: Array<HeldClaim<Item>>;
	/** Whether the item has failed since its claim or its latest retry. */
	hasFailed: boolean;
}

export const getDepth = ({ claims }: ItemState) => claims.at(-1)?.depth ?? 0;

const INITIAL_STATE = { claims: [], hasFailed: false };

type Vertex<Item extends RunItem> = Step<Item> | Link<Item>;

/** Follows each item of an execution back to the claims that it belongs to. */
export class ItemClaims<Item extends RunItem = RunItem> {
	readonly #execution: ExecutionGraph<Item>;
	readonly #states = new Map<Vertex<Item>, ItemState<Item>>();
	readonly #keys = new WeakMap<object, Set<string>>();
	readonly #foreignSteps = new Map<object, Map<string | undefined, Array<Step<Item>>>>();
	readonly #foreignClaims = new Map<object, HeldClaim<Item>>();

	constructor(execution: ExecutionGraph<Item>) {
		this.#execution = execution;
	}

	getState(step: Step<Item>): ItemState<Item> {
		return (
			this.#states.get(step) ??
			evaluateDag(step, this.#states, this.#getDependencies, this.#compute)
		);
	}

	/** The item's innermost open claims, or those of `scope`. An aggregated item has several. */
	getClaims(step: Step<Item>, scope?: string): Array<HeldClaim<Item>> {
		const all = this.getState(step).claims;
		const claims = scope === undefined ? all : all.filter(({ ref }) => ref.scope === scope);
		const depth = claims.at(-1)?.depth;
		return claims[0]?.depth === depth ? claims : claims.filter((claim) => claim.depth === depth);
	}

	readonly #getDependencies = (vertex: Vertex<Item>): Array<Vertex<Item>> => {
		if ('parents' in vertex) return vertex.parents;
		const link = this.#execution.getParentLink(vertex);
		return !link || link.parents.length === 1 ? (link?.parents ?? []) : [link];
	};

	readonly #compute = (vertex: Vertex<Item>): ItemState<Item> => {
		if ('parents' in vertex)
			return this.#mergeStates(vertex.parents.map((step) => this.#states.get(step)!));
		const [dependency] = this.#getDependencies(vertex);
		const inherited = dependency ? this.#states.get(dependency)! : INITIAL_STATE;
		const claims = this.#updateClaims(vertex, inherited);
		const startsAttempt = vertex.note?.claimed || vertex.note?.retry;
		const hasFailed =
			!startsAttempt && (inherited.hasFailed || startsFailure(this.#execution, vertex));
		return claims === inherited.claims && hasFailed === inherited.hasFailed
			? inherited
			: { claims, hasFailed };
	};

	#mergeStates(states: Array<ItemState<Item>>): ItemState<Item> {
		const lists = new Set(states.map(({ claims }) => claims));
		return {
			claims: [...new Set([...lists].flat())].sort((a, b) => a.depth - b.depth),
			hasFailed: states.every(({ hasFailed }) => hasFailed),
		};
	}

	#updateClaims(step: Step<Item>, inherited: ItemState<Item>): Array<HeldClaim<Item>> {
		const { claims } = inherited;
		const { note, item } = step;
		// Most nodes pass on the very object that Claim made, or drop the field.
		if (item.json.idempotency === undefined || item.json.idempotency === claims.at(-1)?.ref)
			return claims;
		const ref = getClaimRef(item);
		if (!ref) return claims;
		if (ref.token === undefined) {
			if (!isConfirmNode(this.#execution.workflow.getNode(step.node))) return claims;
			const scopes = note?.confirm?.scopes ?? [ref.scope];
			return claims.filter((claim) => !scopes.includes(claim.ref.scope));
		}
		const owned = ref as HeldClaim['ref'];
		const depth = getDepth(inherited) + 1;
		if (note?.claimed) return [...claims, { ref: owned, steps: [step], isLocal: true, depth }];
		const keys = this.#keys.getOrInsertComputed(
			claims,
			() => new Set(claims.map((claim) => claim.ref.key)),
		);
		if (keys.has(ref.key)) return claims;
		const steps = this.#getStepsWithKey(step, ref.key);
		return [
			...claims,
			this.#foreignClaims.getOrInsert(steps, { ref: owned, steps, isLocal: false, depth }),
		];
	}

	/** A sub-workflow can receive several parts of one claimed item, each with a copy of its key. */
	#getStepsWithKey(step: Step<Item>, key: string): Array<Step<Item>> {
		const run = this.#execution.getRun(step.node, step.run);
		if (!run) return [step];
		const groupSteps = () => Map.groupBy(run.outputs.flat(), ({ item }) => getClaimRef(item)?.key);
		return this.#foreignSteps.getOrInsertComputed(run, groupSteps).get(key)!;
	}
}
