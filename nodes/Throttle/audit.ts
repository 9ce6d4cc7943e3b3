import type { IRunData, ITaskData } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { getExecutionData } from '../../lib/n8n/internals/engine.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { ALLOWED, OR_OFF, checkRoute } from './wiring.ts';

const sizeAt = (task: ITaskData | undefined, output = 0) => task?.data?.main?.[output]?.length ?? 0;

/** A running total over a node's runs, which reads each run once. */
function tally(runData: IRunData, node: string, count: (task: ITaskData) => number) {
	let [runs, total] = [0, 0];
	return () => {
		for (let task; (task = runData[node]?.[runs]); runs++) total += count(task);
		return total;
	};
}

function startAudit(batch: Batch): () => Problem | undefined {
	const { context } = batch;
	const { name } = context.getExecuteData().node;
	const { runData } = getExecutionData(context).resultData;
	const inputSize = ({ source: [from] }: ITaskData) =>
		from
			? sizeAt(runData[from.previousNode]?.[from.previousNodeRun ?? 0], from.previousNodeOutput)
			: 0;
	const allowed = tally(runData, name, (task) => sizeAt(task, ALLOWED));
	const calls = checkRoute(batch).map((call) => ({
		call,
		made: tally(runData, call, inputSize),
	}));
	const audit = () => {
		const over = calls.find(({ made }) => made() > allowed());
		return (
			over &&
			new Problem(
				`"${over.call}" got ${over.made()} items for ${allowed()} allowed, so the limit did not hold`,
				`Move "${name}" directly before it. ${OR_OFF}`,
			)
		);
	};
	context.onExecutionFinish?.(() => {
		const problem = audit();
		if (problem) context.logger.warn(`${name}: ${problem.message}. ${problem.advice}`);
	});
	return audit;
}

const audits = new WeakMap<object, Map<string, () => Problem | undefined>>();

/**
 * Checks the canvas once in each execution. It does not show whether a Code node multiplies items, so
 * the calls are also counted, before each further part and at the end.
 */
export function auditRoute(batch: Batch): void {
	const { context } = batch;
	const problem = audits
		.getOrInsertComputed(
			getExecutionData(context),
			() => new Map<string, () => Problem | undefined>(),
		)
		.getOrInsertComputed(context.getExecuteData().node.name, () => startAudit(batch))();
	if (problem) throw problem;
}
