import type { INodeExecutionData } from 'n8n-workflow';
import type { RetryMetadata } from '../core/analyzer/run-data.ts';
import {
	getAttempt,
	getOverriddenClass,
	getReportedFailure,
	isRejection,
	isSharedFailure,
	overrideClass,
	startsFailure,
} from '../core/analyzer/step-failure.ts';
import { isWorkNode } from '../core/analyzer/work-paths.ts';
import { applyRules, type ClassRules } from '../policy/class-rules.ts';
import { triggeredError } from '../policy/evidence.ts';
import { withoutError } from '../policy/failure-shape.ts';
import {
	afterAttempt,
	idempotent,
	latestClass,
	reclassify,
	type Failure,
} from '../policy/failure.ts';
import type { Lineage, Step } from './lineage.ts';

export interface Found {
	failure: Failure;
	/** Where the failure arose, or the item itself where that cannot be traced. */
	step: Step;
	/** The item that went into the failing node, where lineage leads to it. */
	cause?: Step;
	/** That item's content, or what the failure still holds of it. */
	original: INodeExecutionData;
	/** Every input of the failing node, when it answered several items with this one failure. */
	wholeBatch?: Step[];
	/** The node failed as a whole on several items, so it may have finished some of them. */
	shared?: boolean;
}

/** The latest retry of the loop that node `name` is in. `from` is the item that reached that node. */
export function findLastRetry(
	lineage: Lineage,
	from: Step | undefined,
	name: string,
	by?: string,
): RetryMetadata | undefined {
	const { graph } = lineage;
	for (const step of lineage.path(from)) {
		const retry = step.note?.retry;
		if (retry && (by ?? retry.node) === retry.node)
			return name === retry.node || graph.getAncestors(retry.node).has(graph.getNode(name)!)
				? retry
				: undefined;
		// The node let this item through before, so a loop over pages has come round, not a retry.
		if (!by && (step.node === name || step.note?.claimed)) return undefined;
	}
	return undefined;
}

/** The failure that `step` is, with the item's earlier attempts. */
export function describeFailure(lineage: Lineage, step: Step, rules: ClassRules = []): Failure {
	const { execution, graph } = lineage;
	const blocked = step.note?.blocked && getReportedFailure(step);
	if (blocked) return blocked;
	const classified = getAttempt(execution, step);
	const attempt = applyRules(
		{ ...classified, class: getOverriddenClass(step) ?? classified.class },
		rules,
	);
	if (attempt.class !== classified.class) overrideClass(step, attempt.class);
	const failure = afterAttempt(
		findLastRetry(lineage, lineage.parent(step), step.node)?.history ?? [],
		attempt,
	);
	const node = lineage.node(step);
	const isTrigger = !step.task?.source.length;
	if (!node || isTrigger || graph.getFacts(node).role === 'transform') return failure;
	if (graph.hasEffect(node) && !isRejection(execution, step)) failure.class = 'unknown';
	return graph.getFacts(node).isIdempotent ? idempotent(failure, Date.now()) : failure;
}

function buildFound(lineage: Lineage, step: Step, failure: Failure): Found {
	const parents = lineage.execution.getParents(step);
	const cause = lineage.parent(step);
	const remains = {
		json: withoutError(step.item.json),
		binary: step.item.binary,
	} as INodeExecutionData;
	// A node on an error branch, such as an alert, is given an error and not the item itself.
	const earlier = cause && traceFailure(lineage, cause, []);
	return {
		failure,
		step,
		cause,
		original: earlier?.cause ? earlier.original : (cause?.item ?? remains),
		wholeBatch: parents.length > 1 ? parents : undefined,
		shared: isSharedFailure(lineage.execution, step),
	};
}

/** Whether the step's node failed while it only handled an earlier failure, as an alert does. */
function handlesEarlierFailure(lineage: Lineage, step: Step): boolean {
	const [parent, node] = [lineage.parent(step), lineage.node(step)];
	if (!parent || !lineage.claims.getState(parent).hasFailed) return false;
	return step.note?.fault ? !step.note.fault.beforeWork : !node || !isWorkNode(lineage.graph, node);
}

/**
 * How far back a failure still counts. `lastCall` ends at the nearest call that succeeded. `sinceCheck`
 * also finds an effect that failed before it, as far back as the item's Check.
 */
export type TraceDepth = 'lastCall' | 'sinceCheck' | 'any';

/** The failure that the item is, or that it was made from. */
export function traceFailure(
	lineage: Lineage,
	input: Step,
	rules: ClassRules,
	depth: TraceDepth = 'lastCall',
): Found | undefined {
	const { execution, graph } = lineage;
	const succeeded = new Set<string>();
	let reported: { failure: Failure; step: Step } | undefined;
	for (const step of lineage.path(input)) {
		const { note } = step;
		// Each of these begins an attempt, so what lies before it is not this one's failure.
		if (note?.retry || note?.claimed || note?.replayed || (note?.ticket && depth === 'sinceCheck'))
			break;
		const node = lineage.node(step);
		if (startsFailure(execution, step)) {
			if (handlesEarlierFailure(lineage, step)) continue;
			const isOvercome =
				succeeded.has(step.node) || (succeeded.size > 0 && !(node && graph.hasEffect(node)));
			const isOtherExecution = triggeredError(step.item.json) && !triggeredError(input.item.json);
			if (depth !== 'any' && (isOvercome || isOtherExecution)) break;
			if (!reported) return buildFound(lineage, step, describeFailure(lineage, step, rules));
			const failure = reclassify(reported.failure, rules);
			if (latestClass(failure) !== latestClass(reported.failure))
				overrideClass(step, latestClass(failure));
			return buildFound(lineage, step, failure);
		}
		const failure = getReportedFailure(step);
		if (failure) reported = { failure: reported?.failure ?? failure, step };
		else if (node && !node.disabled && !reported && graph.getFacts(node).role !== 'transform') {
			if (depth === 'lastCall') break;
			succeeded.add(step.node);
		}
	}
	if (!reported || (depth !== 'any' && succeeded.size > 0)) return undefined;
	const { failure, ...json } = reported.step.item.json;
	return {
		failure: reclassify(reported.failure, rules),
		step: reported.step,
		original: { json, binary: reported.step.item.binary },
	};
}
