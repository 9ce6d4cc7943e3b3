import type { IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { isBuiltInNode, type WorkflowNode } from '../../lib/core/analyzer/workflow-json.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import { valuesAt } from '../../lib/signature/request.ts';

/** What is known of the node that took the request. In a sub-workflow, that is little. */
export interface Receiver {
	name: string;
	/** The request as that node put it out. */
	item?: INodeExecutionData;
	method?: string;
	rawBody: boolean;
	/** Whether its settings keep this node's answers from reaching the caller. */
	answersItself: boolean;
	arrivedAt: number;
}

const isWebhook = (node?: WorkflowNode) => isBuiltInNode(node, 'webhook');

const isCallback = (node?: WorkflowNode) =>
	isBuiltInNode(node, 'wait') && node?.parameters?.resume === 'webhook';

export function receiverOf(context: IExecuteFunctions, index: number): Receiver {
	const lineage = Lineage.of(context);
	const step = Iterator.from(lineage.path(lineage.input(index))).find(
		(each) => isWebhook(lineage.node(each)) || isCallback(lineage.node(each)),
	);
	const node = step && lineage.node(step);
	const { httpMethod, responseMode } = node?.parameters ?? {};
	// The item does not name its method, but a Webhook node has one output for each.
	const method = [httpMethod].flat()[step?.output ?? 0];
	// n8n notes an execution's start before it is queued. A Wait node's callback comes later.
	const arrivedAt = isCallback(node)
		? step?.task?.startTime
		: context.getExecutionContext()?.establishedAt;
	return {
		name: node?.name ?? 'Webhook',
		item: step?.item,
		method: typeof method === 'string' && /^[A-Z]+$/.test(method) ? method : undefined,
		rawBody: valuesAt(node?.parameters, 'options.rawBody')[0] === true,
		answersItself: node !== undefined && responseMode !== 'responseNode',
		arrivedAt: arrivedAt ?? Date.now(),
	};
}
