import { evaluateDag } from './evaluate-dag.ts';
import type { ExecutionGraph, NodeRun } from './execution-graph.ts';
import { getDepth, type ItemClaims } from './item-claims.ts';
import {
	EMPTY_OUTCOME,
	createOutcome,
	hasEvent,
	isWorkEvent,
	mergeOutcomes,
	type EventKind,
	type ItemOutcome,
	type OutcomeEvent,
} from './outcome-events.ts';
import type { OutcomeCache, Vertex } from './outcome-cache.ts';
import { isSameCall } from './retry-wiring.ts';
import type { Link, RunItem, Step } from './run-data.ts';
import { getAttempt, isRejection, startsFailure } from './step-failure.ts';
import { followsSuccess, getNodesAhead, leadsToConfirm, leadsToEffect } from './work-paths.ts';
import { getLoopOutput, isLoopNode, type Wire, type WorkflowGraph } from './workflow-graph.ts';
import {
	continuesOnError,
	isBuiltInNode,
	isConfirmNode,
	isPackageNode,
	type WorkflowNode,
} from './workflow-json.ts';

/** The node that is asking. Its own run is not in the run data yet. */
export interface CurrentRun<Item extends RunItem = RunItem> {
	node: string;
	inputs: Array<Step<Item>>;
	/** For Confirm, whether it accepts a failure of the input at this index. */
	acceptsFailure?: (index: number) => boolean;
}

/** Where a walk ends, and which of its events are nested. */
export interface Boundary {
	depth: number;
	/** The walk ends where the claims of this scope are confirmed. */
	scope?: string;
	/** The walk ends at each nested Claim. */
	skipsNested?: boolean;
}

const holdsItems = (node: WorkflowNode) =>
	isLoopNode(node) || isPackageNode(node, 'throttle', 'rate', 'acquire', 'collect');

/** The walk from an item to all its descendants, for one boundary. */
export class OutcomeWalk<Item extends RunItem> {
	readonly #execution: ExecutionGraph<Item>;
	readonly #graph: WorkflowGraph;
	readonly #claims: ItemClaims<Item>;
	readonly #boundary: Boundary;
	readonly #current?: CurrentRun<Item>;
	readonly #cache: OutcomeCache<Item>;
	readonly #runsWithFailure = new Map<NodeRun<Item>, boolean>();
	readonly #selections = new Map<NodeRun<Item>, boolean>();

	constructor(
		execution: ExecutionGraph<Item>,
		claims: ItemClaims<Item>,
		boundary: Boundary,
		cache: OutcomeCache<Item>,
		current?: CurrentRun<Item>,
	) {
		this.#execution = execution;
		this.#graph = execution.workflow;
		this.#claims = claims;
		this.#boundary = boundary;
		this.#cache = cache;
		this.#current = current;
	}

	getOutcome(vertex: Vertex<Item>): ItemOutcome<Item> {
		this.#cache.setReader(this, this.#current?.inputs ?? []);
		return evaluateDag(vertex, this.#cache, this.#getDependencies, this.#compute);
	}

	getPartialOutcome(step: Step<Item>, targets: string[]): ItemOutcome<Item> {
		for (const link of this.#getLinks(step)) this.getOutcome(link);
		return this.#summarizeStep(step, (name) => targets.includes(name));
	}

	readonly #getDependencies = (vertex: Vertex<Item>): Array<Vertex<Item>> => {
		if ('children' in vertex) return vertex.children;
		return this.#isOutside(vertex) ? [] : this.#getLinks(vertex);
	};

	readonly #compute = (vertex: Vertex<Item>): ItemOutcome<Item> => {
		if ('children' in vertex) return this.#summarizeLink(vertex);
		if (!this.#isOutside(vertex)) return this.#summarizeStep(vertex);
		const node = this.#graph.getNode(vertex.node);
		if (!node || !isConfirmNode(node)) return EMPTY_OUTCOME;
		return this.#createConfirmed(node, vertex.note?.confirm?.acceptsFailures);
	};

	#getLinks(step: Step<Item>): Array<Link<Item>> {
		const links = this.#execution.getChildLinks(step);
		if (links.every(({ children }) => children.length === 1)) return links;
		return links.flatMap((link) => (this.#mixesClaims(link) ? link : this.#cache.splitLink(link)));
	}

	/** Whether the children belong to several claims, and nothing says which child belongs to which. */
	#mixesClaims({ isLossy, children }: Link<Item>): boolean {
		return (isLossy || children.length > 1) && this.#claims.getClaims(children[0]!).length > 1;
	}

	#isOutside(step: Step<Item>): boolean {
		const { scope, depth, skipsNested } = this.#boundary;
		const state = this.#claims.getState(step);
		if (skipsNested) return getDepth(state) > depth;
		return scope !== undefined && !state.claims.some(({ ref }) => ref.scope === scope);
	}

	#createEvent(
		kind: EventKind,
		node: WorkflowNode,
		input: Step<Item>,
		details?: Partial<OutcomeEvent>,
	) {
		const state = this.#claims.getState(input);
		const isNested = getDepth(state) > this.#boundary.depth;
		return createOutcome({
			kind,
			node,
			isNested,
			followsFailure: state.hasFailed,
			isSuperseded: false,
			...details,
		});
	}

	#createConfirmed(node: WorkflowNode, acceptsFailure = false): ItemOutcome<Item> {
		const flags = { node, isNested: false, followsFailure: false, isSuperseded: false };
		const confirmed = createOutcome({ kind: 'confirmed', ...flags });
		return acceptsFailure
			? mergeOutcomes(confirmed, createOutcome({ kind: 'accepted', ...flags }))
			: confirmed;
	}

	#summarizeStep(step: Step<Item>, includes?: (name: string) => boolean): ItemOutcome<Item> {
		const links = this.#getLinks(step);
		let outcome: ItemOutcome<Item> = EMPTY_OUTCOME;
		for (const link of links) {
			if (includes?.(link.children[0]!.node) !== false)
				outcome = mergeOutcomes(outcome, this.#cache.get(link)!);
		}
		for (const wire of this.#graph.getOutgoing(step.node, step.output)) {
			const { name } = wire.to;
			const hasOutput = links.some(
				(link) => link.children[0]!.node === name && !link.isPlaceholder,
			);
			if (!hasOutput && includes?.(name) !== false)
				outcome = mergeOutcomes(outcome, this.#explainMissingOutput(step, wire));
		}
		return outcome;
	}

	/** What became of an item for which the wire's target has put out nothing. */
	#explainMissingOutput(step: Step<Item>, wire: Wire): ItemOutcome<Item> {
		const node = wire.to;
		const current = this.#current;
		if (current?.node === node.name && current.inputs[step.index] === step) {
			const { acceptsFailure } = current;
			return acceptsFailure
				? this.#createConfirmed(node, acceptsFailure(step.index))
				: EMPTY_OUTCOME;
		}
		const consumer = this.#execution.getConsumer(step, node.name);
		const hasEffect = this.#graph.hasEffect(node);
		if (consumer === 'started' && hasEffect) return this.#createEvent('unknown', node, step);
		if (!consumer || consumer === 'started' || holdsItems(node))
			return this.#createEvent('pending', node, step, { wire });

		const facts = this.#graph.getFacts(node);
		if (node.executeOnce || node.disabled) return this.#createEvent('skipped', node, step);
		if (hasEffect) {
			if (this.#execution.isPinned(node.name)) return this.#createEvent('simulated', node, step);
			// HTTP Request reports each item's failure. Other nodes may stop at the first, or lose an error item.
			const mayHaveFailed =
				!isBuiltInNode(node, 'httpRequest') &&
				(continuesOnError(node) || this.#hasFailure(consumer));
			return this.#createEvent(mayHaveFailed ? 'unknown' : 'succeeded', node, step);
		}
		if (
			facts.code?.mayCombineItems &&
			leadsToEffect(this.#graph, node) &&
			!this.#isSelection(consumer)
		)
			return this.#createEvent('combined', node, step);
		return facts.filtersItems ? EMPTY_OUTCOME : this.#createEvent('skipped', node, step);
	}

	#hasFailure(run: NodeRun<Item>): boolean {
		return this.#runsWithFailure.getOrInsertComputed(run, () =>
			run.outputs.flat().some((step) => startsFailure(this.#execution, step)),
		);
	}

	/** Whether each output item is an unchanged input item. */
	#isSelection(run: NodeRun<Item>): boolean {
		const getText = (step: Step<Item> | undefined) => JSON.stringify(step?.item.json);
		return this.#selections.getOrInsertComputed(run, () =>
			run.outputs
				.flat()
				.every((step) => getText(step) === getText(this.#execution.getParent(step))),
		);
	}

	#summarizeLink(link: Link<Item>): ItemOutcome<Item> {
		const { parents, children } = link;
		const node = this.#graph.getNode(children[0]!.node);
		let outcome: ItemOutcome<Item> = EMPTY_OUTCOME;
		for (const child of children) {
			const later = this.#cache.get(child)!;
			const own =
				node && !link.isPlaceholder ? this.#addResult(node, parents[0]!, child, later) : later;
			outcome = mergeOutcomes(outcome, own);
		}
		if (!node || !this.#mixesClaims(link)) return outcome;

		const untraceable = this.#createEvent('untraceable', node, parents[0]!);
		if (link.isLossy) {
			if (children.some((child) => this.#hasEffectEvent(this.#cache.get(child)!)))
				return mergeOutcomes(outcome, untraceable);
			const events = outcome.events.filter(({ kind }) => kind !== 'confirmed');
			return { ...outcome, events };
		}
		const fates = new Set(children.map((child) => this.#describeFate(this.#cache.get(child)!)));
		return fates.size > 1 ? mergeOutcomes(outcome, untraceable) : outcome;
	}

	#hasEffectEvent({ events }: ItemOutcome<Item>): boolean {
		return events.some(
			({ kind, node }) => ['succeeded', 'unknown'].includes(kind) && this.#graph.hasEffect(node),
		);
	}

	#describeFate(outcome: ItemOutcome<Item>): string {
		const willConfirm = outcome.events.some(
			({ wire }) => wire && getNodesAhead(this.#graph, wire).hasConfirm,
		);
		return `${this.#hasEffectEvent(outcome)} ${willConfirm || hasEvent(outcome, 'confirmed')}`;
	}

	/** Adds what `node` did for `input`, as its output item `step` shows, to what happened `later`. */
	#addResult(
		node: WorkflowNode,
		input: Step<Item>,
		step: Step<Item>,
		later: ItemOutcome<Item>,
	): ItemOutcome<Item> {
		const { role } = this.#graph.getFacts(node);
		const prepend = (kind: EventKind) => mergeOutcomes(this.#createEvent(kind, node, input), later);
		if (role === 'effect' && node.disabled)
			return leadsToConfirm(this.#graph, node) ? prepend('simulated') : later;
		if (role === 'effect' && this.#execution.isPinned(node.name)) return prepend('simulated');
		const skippedWire = this.#findSkippedLoopWire(node, input, step);
		if (skippedWire)
			return mergeOutcomes(this.#createEvent('pending', node, input, { wire: skippedWire }), later);
		if (step.note?.retry) return prepend('retried');
		const { hasFailed } = this.#claims.getState(input);
		if (step.note?.lettered) return hasFailed ? later : prepend('dead_lettered');
		if (!startsFailure(this.#execution, step))
			return role === 'transform' || node.disabled ? later : prepend('succeeded');

		const isSuperseded = this.#isSuperseded(node, step, later);
		const kind = role !== 'effect' || isRejection(this.#execution, step) ? 'rejected' : 'unknown';
		const own = this.#createEvent(kind, node, input, { isSuperseded });
		const event = own.events[0]!;
		// A node that stopped the execution, such as Stop and Error, fails the item even if no work follows it.
		const isFatal = step.task?.error !== undefined && !continuesOnError(node) && !hasFailed;
		const stands = !isSuperseded && !event.isNested && (isFatal || isWorkEvent(this.#graph, event));
		return mergeOutcomes(stands ? { ...own, failure: step } : own, later);
	}

	/** A loop that is under way takes any new item for a returning one, and sends it to Done without running its body. */
	#findSkippedLoopWire(node: WorkflowNode, input: Step<Item>, step: Step<Item>): Wire | undefined {
		if (!isLoopNode(node) || node.disabled || step.output === getLoopOutput(node)) return undefined;
		if (this.#graph.isInLoop(input.node, node.name)) return undefined;
		return this.#graph.getOutgoing(input.node, input.output).find(({ to }) => to === node);
	}

	#isSuperseded(node: WorkflowNode, step: Step<Item>, later: ItemOutcome<Item>): boolean {
		if (hasEvent(later, 'accepted')) return true;
		const attempts = later.events.filter(({ kind }) =>
			['succeeded', 'rejected', 'unknown'].includes(kind),
		);
		const wasRetried = hasEvent(later, 'retried');
		if (
			attempts.some((event) => event.node === node || (wasRetried && isSameCall(event.node, node)))
		)
			return true;
		if (this.#graph.hasEffect(node)) return false;
		// A transform leaves no event when it succeeds, so its retry is what replaces its failure.
		if (wasRetried && this.#graph.getFacts(node).role === 'transform') return true;
		// A failed lookup does not stand if the work went ahead, or if its rejection chose the work, as a 404 does.
		const isAnswer = !step.note?.blocked && getAttempt(this.#execution, step).class === 'permanent';
		return attempts.some(
			(event) =>
				(this.#graph.getFacts(event.node).role !== 'transform' &&
					followsSuccess(this.#graph, node, event.node)) ||
				(isAnswer && this.#graph.hasEffect(event.node) && leadsToConfirm(this.#graph, event.node)),
		);
	}
}
