import {
	NodeConnectionTypes,
	type ExpressionString,
	type IExecuteFunctions,
	type INodeProperties,
} from 'n8n-workflow';
import { withoutError } from '../policy/failure-shape.ts';
import { Problem } from '../policy/problem.ts';
import { runBatch, type Batch, type Routing } from './batch.ts';
import { shownWhen } from './fields.ts';

export interface Operation extends Omit<Routing, 'outputs'> {
	/** Absent for a single output. */
	outputNames?: string[];
	fields: INodeProperties[];
	execute: (batch: Batch) => Promise<void> | void;
}

export type Operations = Record<string, Operation>;

/** For nodes that are given other nodes' errors, which may hold a request's credentials. */
export const SETTLING = {
	afterWork: true,
	faultJson: ({ json }) => withoutError(json),
} satisfies Routing;

export function operationFields(operations: Operations): INodeProperties[] {
	return Object.entries(operations).flatMap(([name, { fields }]) =>
		shownWhen({ operation: [name] }, ...fields),
	);
}

/** The `outputs` of a node whose operations differ in them. */
export function outputsByOperation(operations: Operations): ExpressionString {
	const type = NodeConnectionTypes.Main;
	const named = Object.entries(operations).flatMap(([name, { outputNames }]) =>
		outputNames
			? [
					`$parameter.operation === '${name}' ? ${JSON.stringify(outputNames.map((displayName) => ({ type, displayName })))} : `,
				]
			: [],
	);
	return `={{ ${named.join('')}['${type}'] }}`;
}

export async function runOperation(context: IExecuteFunctions, operations: Operations) {
	const name = context.getExecuteData().node.parameters.operation as string;
	const known = Object.hasOwn(operations, name) ? operations[name] : undefined;
	if (known)
		return await runBatch(context, { ...known, outputs: known.outputNames?.length }, known.execute);
	// Its outputs are not known either, so nothing may leave by the first.
	return await runBatch(context, { outputs: 2, gate: true }, () => {
		throw new Problem(
			`The operation "${name}" is not known`,
			"Choose an 'Operation' from the list",
		);
	});
}
