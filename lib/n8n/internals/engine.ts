import type {
	IExecuteData,
	IExecuteFunctions,
	IRun,
	IRunExecutionData,
	ITaskData,
	ITaskStartedData,
	ITriggerFunctions,
	Workflow,
} from 'n8n-workflow';
import { Problem } from '../../policy/problem.ts';

// The fields of a node's context that n8n's types leave out. Each accessor fails closed.

interface HookHandlers {
	nodeExecuteBefore: Array<(name: string, task: ITaskStartedData) => void>;
	nodeExecuteAfter: Array<(name: string, task: ITaskData) => void>;
	workflowExecuteAfter: Array<(run: IRun) => Promise<void>>;
}

interface ContextInternals {
	workflow?: Workflow;
	runExecutionData?: IRunExecutionData;
	additionalData?: { rootExecutionMode?: string; hooks?: { handlers?: HookHandlers } };
}

function requireInternal<T>(value: T | undefined, name: string): T {
	if (value) return value;
	throw new Problem(
		`This version of n8n does not provide '${name}', which the node needs to run safely`,
		'Update n8n-nodes-reliability',
	);
}

export function getWorkflow(context: IExecuteFunctions | ITriggerFunctions): Workflow {
	return requireInternal((context as ContextInternals).workflow, 'workflow');
}

export function getExecutionData(context: IExecuteFunctions): IRunExecutionData {
	return requireInternal((context as ContextInternals).runExecutionData, 'runExecutionData');
}

/** The runs that the engine has yet to make, and the state that it keeps for Merge and Loop Over Items. */
export function getSchedulerState(context: IExecuteFunctions) {
	return requireInternal(getExecutionData(context).executionData, 'runExecutionData.executionData');
}

export function getExecutionStack(context: IExecuteFunctions): IExecuteData[] {
	return requireInternal(getSchedulerState(context).nodeExecutionStack, 'nodeExecutionStack');
}

/** The handlers of one lifecycle hook of this execution, in the order in which n8n calls them. */
export function getHookHandlers<Name extends keyof HookHandlers>(
	context: IExecuteFunctions,
	name: Name,
): HookHandlers[Name] {
	const { additionalData } = context as ContextInternals;
	return requireInternal(additionalData?.hooks?.handlers?.[name], `hooks.handlers.${name}`);
}

const EDITOR_MODES = ['manual', 'evaluation'];

/** Whether the execution was started in the editor, or is a sub-workflow of one that was. */
export function isEditorRun(context: IExecuteFunctions): boolean {
	const { additionalData } = context as ContextInternals;
	return EDITOR_MODES.includes(additionalData?.rootExecutionMode ?? context.getMode());
}
