import { isDeepStrictEqual } from 'node:util';
import { classify } from '../../policy/classify.ts';
import { evidenceOf, isFullResponse } from '../../policy/evidence.ts';
import { isBareError, looksFailed } from '../../policy/failure-shape.ts';
import { isFailure, type Attempt, type Failure } from '../../policy/failure.ts';
import type { FailureClass } from '../../policy/known-messages.ts';
import { redact } from '../../policy/redact.ts';
import type { ExecutionGraph } from './execution-graph.ts';
import { getRunMetadata, type RunItem, type Step } from './run-data.ts';
import { isBuiltInNode } from './workflow-json.ts';

/** Whether a node passed on its input's `error` or response, as If and Wait do, and made none itself. */
function forwardsError({ item: { json } }: Step, { item: { json: before } }: Step): boolean {
	if (json === before) return true;
	if (isFullResponse(json))
		return json.statusCode === before.statusCode && isDeepStrictEqual(json.headers, before.headers);
	if (json.error === undefined) return false;
	// Edit Fields and Code copy an error through JSON, which drops its live parts.
	const getMessage = (error: unknown) => (Object(error) as { message?: unknown }).message;
	const message = getMessage(json.error);
	return message === undefined
		? isDeepStrictEqual(json.error, before.error)
		: message === getMessage(before.error);
}

/** The `failure` field that one of this package's nodes gave the item, if it has one. */
export function getReportedFailure({ item, note }: Step): Failure | undefined {
	return !note?.fault && isFailure(item.json.failure) ? item.json.failure : undefined;
}

/** Whether the step's own node failed or blocked the item, as opposed to passing on a failed one. */
export function startsFailure<Item extends RunItem>(
	execution: ExecutionGraph<Item>,
	step: Step<Item>,
): boolean {
	const { item, task, note, output } = step;
	// Under "Continue", a node that throws passes its input on unchanged.
	if (note?.blocked || note?.fault || task?.error || item.error) return true;
	if (note?.claimed || note?.retry || note?.replayed) return false;
	const node = execution.workflow.getNode(step.node);
	const lastOutput = (task?.data?.main?.length ?? 1) - 1;
	if (node?.onError === 'continueErrorOutput' && output > 0 && output === lastOutput) return true;
	// Before version 1.3, Execute Sub-workflow uses an item's index as the output for its error.
	if (
		output === 1 &&
		node?.onError === 'continueErrorOutput' &&
		isBuiltInNode(node, 'executeWorkflow')
	)
		return true;
	if (!looksFailed(item.json)) return false;

	const parents = execution.getParents(step);
	const [parent] = parents;
	const reported = getReportedFailure(step);
	if (reported && !isDeepStrictEqual(reported, parent?.item.json.failure)) return false;
	if (!parent) return true;
	if (parents.length > 1) return !parents.some((each) => forwardsError(step, each));
	const replacesItem = isBareError(item.json) && !isBareError(parent.item.json);
	return replacesItem || !forwardsError(step, parent);
}

function classifyStep(execution: ExecutionGraph, { node, item, task, note }: Step): Attempt {
	// The run's own time makes every node that reports this attempt describe it identically.
	const endedAt = task ? task.startTime + task.executionTime : Date.now();
	const origin = { at: new Date(endedAt).toISOString(), node: node || undefined };
	if (note?.fault) {
		const { beforeWork, temporary, message } = note.fault;
		const failureClass = beforeWork ? (temporary ? 'transient' : 'permanent') : 'unknown';
		return { class: failureClass, reason: 'node_fault', message: redact(message, 500), ...origin };
	}
	const error = task?.error ?? item.error;
	const diagnosis = classify(evidenceOf(error ? { error } : item.json), endedAt);
	const isDeliberate = isBuiltInNode(execution.workflow.getNode(node), 'stopAndError');
	return { ...diagnosis, ...(isDeliberate && { class: 'permanent' }), ...origin };
}

const attempts = new WeakMap<Step, Attempt>();

/** The classifier's reading of a failed step, before any rule of the user's. */
export function getAttempt(execution: ExecutionGraph, step: Step): Attempt {
	return attempts.getOrInsertComputed(step, () => classifyStep(execution, step));
}

/** The class that a user's rule gave the failure, if it differs from the classifier's. */
export function getOverriddenClass({ task, output, index }: Step): FailureClass | undefined {
	return getRunMetadata(task).reliabilityClasses?.[`${output}:${index}`];
}

/** Saves a user's class with the failed run, so that every later decision on the item agrees with it. */
export function overrideClass({ task, output, index }: Step, failureClass: FailureClass): void {
	if (!task) return;
	task.metadata ??= {};
	(getRunMetadata(task).reliabilityClasses ??= {})[`${output}:${index}`] = failureClass;
}

/** Whether one error stands for several input items, of which the node may have finished some. */
export function isSharedFailure(execution: ExecutionGraph, step: Step): boolean {
	const link = execution.getParentLink(step);
	const inputCount = execution.getRun(step.node, step.run)?.inputs?.length ?? 0;
	return (link?.parents.length ?? 0) > 1 || (step.task?.error !== undefined && inputCount > 1);
}

/** Whether the failure proves that the node did nothing for the item. */
export function isRejection(execution: ExecutionGraph, step: Step): boolean {
	if (step.note?.blocked) return true;
	if (isSharedFailure(execution, step)) return false;
	const overridden = getOverriddenClass(step);
	if (overridden) return overridden !== 'unknown';
	const node = execution.workflow.getNode(step.node);
	const facts = node && execution.workflow.getFacts(node);
	const isExact = step.note?.fault || facts?.role !== 'effect' || facts.makesOneRequest;
	return Boolean(isExact) && getAttempt(execution, step).class !== 'unknown';
}
