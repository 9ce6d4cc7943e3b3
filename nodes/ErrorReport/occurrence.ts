import { isErrorTriggerItem, originOfFailure } from '../../lib/n8n/failed-execution.ts';
import type { Failures } from '../../lib/n8n/failures.ts';
import type { Step } from '../../lib/n8n/lineage.ts';
import { inert, plainLink } from '../../lib/policy/alert.ts';
import { getSecrets } from '../../lib/policy/classify.ts';
import { groupIdOf, severityOf } from '../../lib/policy/error-report.ts';
import { evidenceOf, triggeredError } from '../../lib/policy/evidence.ts';
import { cleanDiagnosis } from '../../lib/policy/failure.ts';
import { scalarText } from '../../lib/policy/id-text.ts';
import { stableId } from '../../lib/policy/identifier.ts';
import { isObject, type JsonObject } from '../../lib/policy/json.ts';
import { SEVERITIES } from '../../lib/policy/letter.ts';
import type { Origin } from '../../lib/policy/origin.ts';
import { redact } from '../../lib/policy/redact.ts';
import type { Occurrence } from '../../lib/store/error-groups.ts';
import type { Settings } from './settings.ts';

export interface Described extends Occurrence {
	/** The Error Trigger's item, where the failure came from one. */
	triggered?: JsonObject;
	details?: JsonObject;
}

const placeOf = ({ node, run, output, index }: Step) => [node, run, output, index];

/** What two firings of the Error Trigger for one failure have in common, if anything. */
function identityOf(json: JsonObject, origin: Origin): unknown[] | undefined {
	const error = triggeredError(json) ?? {};
	// A sub-workflow's failure is reported by itself, and again by its caller, which names it.
	const inner = scalarText(error.executionId) && scalarText(error.workflowId);
	if (inner) return [inner, scalarText(error.executionId)];
	if (origin.executionId) return [origin.workflowId, origin.executionId];
	return scalarText(error.timestamp)
		? [origin.workflowId, error.timestamp, scalarText(error.message)]
		: undefined;
}

function detailsOf({ item, task }: Step, reason: string): JsonObject {
	const error = task?.error ?? item.error ?? triggeredError(item.json) ?? item.json.error;
	const evidence = evidenceOf(isObject(error) ? { ...item.json, error } : item.json);
	const { texts, codes } = evidence;
	const secrets = getSecrets(evidence, reason);
	const clean = (text: string, limit = 1000) => inert(redact(text, limit, secrets));
	const stack = scalarText(isObject(error) && error.stack) ?? '';
	return {
		messages: texts.slice(0, 5).map((text) => clean(text)),
		codes: codes.slice(0, 5).map((code) => clean(code)),
		// Its first lines repeat the message, which may quote a whole response.
		stack: clean(stack.slice(Math.max(stack.search(/^\s+at /m), 0)), 4000),
	};
}

/** Describes input `index`, whatever it is. `here` is the running node's own place. */
export function describe(
	failures: Failures,
	index: number,
	here: Origin,
	settings: Settings,
): Described {
	const { failure, step } = failures.assume(index, settings.classRules);
	const { json } = step.item;
	const triggered = isErrorTriggerItem(json) || triggeredError(json) ? json : undefined;
	const origin = triggered ? originOfFailure(json) : { ...here, node: failure.node };
	const error = triggeredError(json) ?? {};
	const { message, status, reason, class: kind } = cleanDiagnosis(failure);
	// n8n's report of a crashed worker has a name and no message.
	const unsaid = triggered && !error.message && !error.description && scalarText(error.name);
	const clean = (text?: string) => (text ? redact(text, 200) : null);
	const unrated = {
		workflowId: clean(origin.workflowId),
		workflowName: clean(origin.workflowName),
		node: clean(origin.node ?? scalarText(isObject(error.node) && error.node.name)),
		message: unsaid ? redact(unsaid, 200) : message,
		class: kind,
		reason: error.name === 'WorkflowCrashedError' ? 'crashed' : reason,
		status: status ?? null,
		environment: settings.environment,
		executionId: clean(origin.executionId),
		executionUrl: plainLink(origin.executionUrl),
	};
	const stopsAll = triggered !== undefined && !triggered.execution;
	const severity = severityOf(
		unrated,
		{ ...failure, reason: unrated.reason },
		stopsAll,
		settings.rules,
	);
	const report = { ...unrated, severity };
	const identity = triggered && identityOf(json, origin);
	return {
		id: stableId(
			'failure',
			settings.environment,
			identity ?? [here.workflowId, here.executionId, ...placeOf(step)],
		),
		groupId: groupIdOf(report),
		report,
		urgent: SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(settings.notifyFrom),
		triggered,
		details: settings.includeDetails ? detailsOf(step, reason) : undefined,
	};
}
