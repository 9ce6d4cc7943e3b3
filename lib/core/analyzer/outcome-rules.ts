import { sendsIdempotencyKey } from './claim-region.ts';
import { hasEvent, isWorkEvent, type ItemOutcome, type OutcomeEvent } from './outcome-events.ts';
import { getNodesAhead, isWorkNode, leadsTo } from './work-paths.ts';
import type { Wire, WorkflowGraph } from './workflow-graph.ts';
import type { WorkflowNode } from './workflow-json.ts';

// The decisions that rest on an item's outcome: whether it is done, and whether it may run again.

/** The effects that do the item's work and that an item on `wire` can still reach. */
export function getEffectsAhead(
	graph: WorkflowGraph,
	wire: Wire,
	followsFailure: boolean,
): WorkflowNode[] {
	return getNodesAhead(graph, wire).effects.filter(
		(node) => !followsFailure || isWorkNode(graph, node),
	);
}

export function getPendingEffects(graph: WorkflowGraph, { events }: ItemOutcome): WorkflowNode[] {
	return events.flatMap(({ wire, isNested, followsFailure }) =>
		wire && !isNested ? getEffectsAhead(graph, wire, followsFailure) : [],
	);
}

function delaysConfirmation(graph: WorkflowGraph, { wire, followsFailure }: OutcomeEvent): boolean {
	if (!wire) return false;
	const { hasClaim, hasDeadLetterWrite } = getNodesAhead(graph, wire);
	return hasClaim || hasDeadLetterWrite || getEffectsAhead(graph, wire, followsFailure).length > 0;
}

export type Completion = 'complete' | 'pending' | 'failed' | 'simulated' | 'untraceable';

/** Whether every effect since the claim really succeeded, as far as node `confirm` must know. */
export function getCompletion(
	graph: WorkflowGraph,
	outcome: ItemOutcome,
	confirm: WorkflowNode,
): Completion {
	// A nested Claim keeps its own item, so its work matters only on the way to this Confirm.
	const events = outcome.events.filter(
		({ isNested, node }) => !isNested || leadsTo(graph, node, confirm),
	);
	const has = (kind: OutcomeEvent['kind']) =>
		events.some((event) => event.kind === kind && isWorkEvent(graph, event));
	if (has('simulated')) return 'simulated';
	if (events.some((event) => delaysConfirmation(graph, event))) return 'pending';
	const hasFailure = events.some(
		(event) =>
			['rejected', 'unknown'].includes(event.kind) &&
			!event.isSuperseded &&
			isWorkEvent(graph, event),
	);
	const isDeadLettered =
		events.some(({ kind }) => kind === 'dead_lettered') && !hasEvent(outcome, 'accepted');
	if (hasFailure || isDeadLettered) return 'failed';
	return hasEvent(outcome, 'untraceable') || !hasEvent(outcome, 'confirmed')
		? 'untraceable'
		: 'complete';
}

export function hasSucceededEffect(graph: WorkflowGraph, { events }: ItemOutcome): boolean {
	return events.some(({ kind, node }) => kind === 'succeeded' && graph.hasEffect(node));
}

/** Until when effects may be repeated, in epoch milliseconds, by what the user has declared. */
export interface SafetyWindows {
	/** For every effect. */
	allUntil?: number;
	/** For the effects that send an idempotency key. */
	keyUntil?: number;
	/** For one node, as the Backoff Wait that retried it has declared. */
	node?: { name: string; until: number };
}

export interface RepeatRisk {
	/** The effects that happened, may have happened or are about to, and that another run would repeat. */
	effects: WorkflowNode[];
	/** Until when all of them are safe to repeat: 0 if one never is, and Infinity if all are idempotent. */
	safeUntil: number;
}

export interface RiskOptions {
	/** Whether effects on a failure branch count. They do unless the canvas shows that they are alerts. */
	countsAlerts?: boolean;
	/** Whether effects that have yet to run count. */
	countsPending?: boolean;
}

/** What running the item again would repeat. */
export function getRepeatRisk(
	graph: WorkflowGraph,
	outcome: ItemOutcome,
	windows: SafetyWindows,
	{ countsAlerts, countsPending }: RiskOptions = {},
): RepeatRisk {
	const isRepeated = (event: OutcomeEvent) => {
		const { kind, node, isNested } = event;
		if (isNested || (!countsAlerts && !isWorkEvent(graph, event))) return false;
		if (kind === 'combined') return true;
		const leavesDoubt =
			kind === 'unknown' || (kind === 'succeeded' && !graph.getFacts(node).isIdempotent);
		return leavesDoubt && graph.hasEffect(node);
	};
	const pending = countsPending ? getPendingEffects(graph, outcome) : [];
	const effects = [
		...outcome.events.filter(isRepeated).map(({ node }) => node),
		...pending.filter((node) => !graph.getFacts(node).isIdempotent),
	];
	return {
		effects,
		safeUntil: Math.min(...effects.map((node) => getSafeUntil(graph, node, windows))),
	};
}

export function getSafeUntil(graph: WorkflowGraph, node: WorkflowNode, windows: SafetyWindows) {
	const { allUntil = 0, keyUntil = 0, node: declared } = windows;
	if (graph.hasEffect(node) && graph.getFacts(node).isIdempotent) return Infinity;
	return Math.max(
		allUntil,
		sendsIdempotencyKey(graph, node) ? keyUntil : 0,
		declared?.name === node.name ? declared.until : 0,
	);
}
