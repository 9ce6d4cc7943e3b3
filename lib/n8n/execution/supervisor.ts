import once from 'lodash/once';
import type { IExecuteData, IExecuteFunctions, IRun, ISourceData } from 'n8n-workflow';
import type { Problem } from '../../policy/problem.ts';
import {
	clearFinishedItems,
	createControlRun,
	createLoopRun,
	resetFinishedLoop,
} from '../internals/control-runs.ts';
import { getExecutionData, getHookHandlers, getSchedulerState } from '../internals/engine.ts';
import { getExecutionAnalysis } from './analysis.ts';

const supervisors = new WeakMap<object, ExecutionSupervisor>();

/**
 * Acts between the nodes of one execution and at its end, through n8n's lifecycle hooks. The hooks live in
 * this process, so after a stored wait there is no supervisor until a node asks for one again.
 */
export class ExecutionSupervisor {
	readonly #context: IExecuteFunctions;
	readonly #loops = new Map<string, () => boolean>();
	readonly #watchedLoops = new Set<string>();
	readonly #endHandlers: Array<(run: IRun) => Promise<void> | void> = [];
	readonly #sources = new Map<string, Array<ISourceData | null>>();
	#finalRun?: IExecuteData;

	static get(context: IExecuteFunctions): ExecutionSupervisor {
		return supervisors.getOrInsertComputed(
			getExecutionData(context),
			() => new ExecutionSupervisor(context),
		);
	}

	private constructor(context: IExecuteFunctions) {
		this.#context = context;
		const { execution } = getExecutionAnalysis(context);
		getHookHandlers(context, 'nodeExecuteBefore').push((name, { source }) => {
			execution.markStarted(name, source);
			this.#sources.set(name, source);
			const sender = source[0]?.previousNode;
			if (this.#watchedLoops.has(name) && sender && !execution.workflow.isInLoop(sender, name))
				resetFinishedLoop(context, name);
		});
		getHookHandlers(context, 'nodeExecuteAfter').unshift((name, task) => {
			// After a tool call, n8n records the wrong output and run as an agent's source.
			const isResumedAgent = task.metadata?.subNodeExecutionData && this.#sources.has(name);
			if (isResumedAgent) task.source = this.#sources.get(name)!;
			if (this.#watchedLoops.has(name)) clearFinishedItems(context, name);
			this.#queueRunIfIdle();
		});
		// These run before n8n saves the execution and starts its error workflow.
		getHookHandlers(context, 'workflowExecuteAfter').unshift(async (run) => {
			for (const handler of this.#endHandlers.splice(0)) {
				await Promise.try(handler, run).catch((error: Error) =>
					context.logger.warn(
						`Reliability could not settle an execution's items: ${error.message}`,
					),
				);
			}
		});
	}

	/** Calls `handler` once, when the execution ends or goes into a stored wait. */
	onEnd(handler: (run: IRun) => Promise<void> | void): void {
		this.#endHandlers.push(handler);
	}

	/** Keeps these Loop Over Items nodes going when a batch does not return to them. Innermost first. */
	keepLoopsRunning(names: string[], shouldContinue: (name: string) => boolean = () => true): void {
		for (const name of names)
			this.#loops.getOrInsert(
				name,
				once(() => shouldContinue(name)),
			);
	}

	/** Makes these Loop Over Items nodes pass each item through the body and Done once, also when a retry delays it. */
	watchLoops(loops: Array<{ name: string }>): void {
		for (const { name } of loops) {
			this.#watchedLoops.add(name);
			clearFinishedItems(this.#context, name);
		}
	}

	/** Fails the execution at the running node, after all other work, so that its error workflow runs. */
	failWhenIdle(
		context: IExecuteFunctions,
		{ message, advice }: Pick<Problem, 'message' | 'advice'>,
	): void {
		this.#finalRun ??= createControlRun(context.getExecuteData().node, {
			kind: 'fail',
			message,
			description: advice,
		});
	}

	/** The next run of a loop that would otherwise end before its last batch. */
	createLoopRun(): IExecuteData | undefined {
		for (const [name, shouldContinue] of this.#loops) {
			const run = createLoopRun(this.#context, name);
			if (run && shouldContinue()) return run;
		}
		return undefined;
	}

	#queueRunIfIdle(): void {
		const { nodeExecutionStack, waitingExecution } = getSchedulerState(this.#context);
		const { waitTill, startData } = getExecutionData(this.#context);
		if (nodeExecutionStack.length > 0 || waitTill || startData?.destinationNode) return;
		if (Object.keys(waitingExecution).length > 0) return;
		const run = this.createLoopRun() ?? this.#finalRun;
		if (run === this.#finalRun) this.#finalRun = undefined;
		if (run) nodeExecutionStack.push(run);
	}
}
