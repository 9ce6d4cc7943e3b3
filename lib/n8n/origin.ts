import type { IExecuteFunctions } from 'n8n-workflow';
import type { Origin } from '../policy/origin.ts';
import { storable } from '../policy/text.ts';
import { isEditorRun } from './internals/engine.ts';

/** Where the running node is. */
export function originOf(context: IExecuteFunctions): Origin {
	const { id, name } = context.getWorkflow();
	const executionId = context.getExecutionId();
	const base = (context.getInstanceBaseUrl() ?? '').replace(/\/?$/, '/');
	return {
		workflowId: id,
		workflowName: name && storable(name, 200),
		executionId,
		executionUrl: `${base}workflow/${id}/executions/${executionId}`,
		node: storable(context.getExecuteData().node.name, 200),
		manual: isEditorRun(context),
	};
}

/** The queue for an item that has no claim, where the user names none. */
export function getWorkflowQueue({ workflowName, workflowId }: Origin): string {
	return (workflowName ?? workflowId ?? 'default').trim().normalize().toLowerCase();
}
