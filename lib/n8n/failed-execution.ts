import type { IExecuteFunctions } from 'n8n-workflow';
import { scalarText } from '../policy/id-text.ts';
import { isObject, type JsonObject } from '../policy/json.ts';
import type { Origin } from '../policy/origin.ts';
import { storable } from '../policy/text.ts';
import type { ControlledRun } from './internals/control-runs.ts';

function text(value: unknown): string | undefined {
	const found = scalarText(value);
	return found && storable(found, 500);
}

/** Whether an item is an Error Trigger's, in either shape, even one that names no error. */
export function isErrorTriggerItem(json: JsonObject): boolean {
	return isObject(json.workflow) && isObject(json.execution ?? json.trigger);
}

/** Where the failure that an Error Trigger's item tells of happened. */
export function originOfFailure(json: JsonObject): Origin {
	const execution = isObject(json.execution) ? json.execution : {};
	const workflow = isObject(json.workflow) ? json.workflow : {};
	return {
		workflowId: text(workflow.id),
		workflowName: text(workflow.name),
		executionId: text(execution.id),
		executionUrl: text(execution.url),
		node: text(execution.lastNodeExecuted),
		manual: execution.mode === 'manual',
	};
}

/** The run of the node that failed, which n8n keeps first on the stack if it saved the execution. */
export async function failedRun(context: IExecuteFunctions, { executionId, node }: Origin) {
	const data = executionId
		? await context.getExecutionDataById(executionId).catch(() => undefined)
		: undefined;
	const stack: ControlledRun[] = data?.executionData?.nodeExecutionStack ?? [];
	// A guard against n8n's Retry is put before the failed run when the execution ends.
	const start = stack.findIndex(
		(each) => each.reliabilityControl?.kind !== 'retryGuard' || each.node.name === node,
	);
	const [run, ...later] = start < 0 ? [] : stack.slice(start);
	const runData = data?.resultData.runData ?? {};
	// After a crash the stack holds the trigger's item or nothing, and not the failed node's input.
	const exact = run?.node.name === node && runData[node ?? '']?.at(-1)?.error !== undefined;
	const itemsAreStored =
		run?.reliabilityControl !== undefined || run?.reliabilityItemsStored === true;
	return { run, later, runData, exact, itemsAreStored };
}
