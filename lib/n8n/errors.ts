import { NodeOperationError, type INode } from 'n8n-workflow';
import { Problem } from '../policy/problem.ts';

/** Turns any fault into the error that n8n shows, naming the item where one is to blame. */
export function toNodeError(node: INode, fault: unknown, itemIndex?: number): NodeOperationError {
	const message = fault instanceof Error ? fault.message : String(fault);
	const { description } = Object(fault) as { description?: string };
	return new NodeOperationError(
		node,
		itemIndex === undefined ? message : `${message} [item ${itemIndex}]`,
		{ itemIndex, description: fault instanceof Problem ? fault.advice : description },
	);
}
