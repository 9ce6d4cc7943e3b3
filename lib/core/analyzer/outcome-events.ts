import type { RunItem, Step } from './run-data.ts';
import { isWorkNode, leadsToConfirm, leadsToEffect } from './work-paths.ts';
import type { Wire, WorkflowGraph } from './workflow-graph.ts';
import type { WorkflowNode } from './workflow-json.ts';

export type EventKind =
	/** A call or an effect completed. */
	| 'succeeded'
	/** The node failed, and provably did nothing. */
	| 'rejected'
	/** The node failed or was interrupted, and may have done its work. */
	| 'unknown'
	/** An effect node was pinned or deactivated. */
	| 'simulated'
	/** A part of the item is on a wire, or is held by a loop or a limiter. */
	| 'pending'
	/** A node that is not a filter dropped a part of the item, as Execute Once does. */
	| 'skipped'
	/** Code dropped the item, but may have copied its data into another. */
	| 'combined'
	/** The item was mixed with others that then went different ways. */
	| 'untraceable'
	| 'retried'
	/** Dead Letter Write received a part of the item that had not failed. */
	| 'dead_lettered'
	/** A Confirm node received a part of the item. `accepted` is one with 'Accept Failed Items'. */
	| 'confirmed'
	| 'accepted';

/** Something that happened to an item at one node. Equal events are the same object. */
export interface OutcomeEvent {
	kind: EventKind;
	node: WorkflowNode;
	/** For `pending`, the wire on which the item waits. */
	wire?: Wire;
	/** Whether it happened under a Claim nested in the one that is being examined. */
	isNested: boolean;
	/** Whether the item had failed before it reached the node. */
	followsFailure: boolean;
	/** For a failure, whether a later attempt or an accepting Confirm has replaced it. */
	isSuperseded: boolean;
}

/** What ran for an item, on every branch. Its size is bounded by the workflow, not by the data. */
export interface ItemOutcome<Item extends RunItem = RunItem> {
	events: readonly OutcomeEvent[];
	/** The first failure of the item's own work that still stands. */
	failure?: Step<Item>;
}

export const EMPTY_OUTCOME: ItemOutcome<never> = { events: [] };

export const hasEvent = ({ events }: ItemOutcome, kind: EventKind) =>
	events.some((event) => event.kind === kind);

export function mergeOutcomes<Item extends RunItem>(
	first: ItemOutcome<Item>,
	second: ItemOutcome<Item>,
): ItemOutcome<Item> {
	if (first === EMPTY_OUTCOME || first === second) return second;
	if (second === EMPTY_OUTCOME) return first;
	const added = second.events.filter((event) => !first.events.includes(event));
	return {
		events: added.length > 0 ? [...first.events, ...added] : first.events,
		failure: first.failure ?? second.failure,
	};
}

const interned = new WeakMap<object, Partial<Record<EventKind, Array<ItemOutcome<never>>>>>();

/** The outcome that consists of one event. */
export function createOutcome(event: OutcomeEvent): ItemOutcome<never> {
	const byKind = interned.getOrInsertComputed(event.wire ?? event.node, () => ({}));
	const variant =
		Number(event.isNested) + 2 * Number(event.followsFailure) + 4 * Number(event.isSuperseded);
	return ((byKind[event.kind] ??= [])[variant] ??= {
		events: [event],
	});
}

/** Whether the event concerns the item's work, unlike an alert about its failure or a side branch that only reads. */
export function isWorkEvent(graph: WorkflowGraph, { node, followsFailure }: OutcomeEvent): boolean {
	if (followsFailure && !isWorkNode(graph, node)) return false;
	const { role } = graph.getFacts(node);
	return role === 'effect' || leadsToEffect(graph, node) || leadsToConfirm(graph, node);
}
