import type { IExecuteFunctions, INodeProperties, ITriggerFunctions } from 'n8n-workflow';
import { getReplayPath } from '../../lib/core/analyzer/replay-path.ts';
import { getGraphNode, getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import { parametersOf } from '../../lib/n8n/parameter.ts';
import { findNamedWebhooks } from './letter-items.ts';
import type { ReplaySettings } from './replayer.ts';

const queueField = nameField('queues', {
	displayName: 'Queue',
	name: 'queue',
	required: true,
	placeholder: 'e.g. charge-order',
	description:
		"The queue to replay. It is the Claim's scope, unless Dead Letter Write names another.",
});

const batchSizeField: INodeProperties = {
	displayName: 'Batch Size',
	name: 'batchSize',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 5000, numberPrecision: 0 },
	default: 25,
	description:
		'The most letters in one execution. It is 1 if a later node reads other items of its batch.',
};

const rateField: INodeProperties = {
	displayName: 'Letters per Minute',
	name: 'perMinute',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 10_000_000 },
	default: 1500,
	description: 'The fastest that a backlog is replayed',
};

const otherWorkflowsField: INodeProperties = {
	displayName: 'Accept Letters From Other Workflows',
	name: 'acceptOtherWorkflows',
	type: 'boolean',
	default: false,
	description:
		'Whether to replay letters that another workflow wrote to this queue, as for a sub-workflow or a workflow that this one replaces',
};

export const settingFields = [
	queueField,
	optionsOf(batchSizeField, rateField, otherWorkflowsField),
];

export function readSettings(context: ITriggerFunctions | IExecuteFunctions): ReplaySettings {
	const parameters = parametersOf(context);
	const perMinute = parameters.option(rateField).number();
	const [graph, node] = [getWorkflowGraph(context), getGraphNode(context)];
	const { isGuarded, scopes, treatsItemsIndependently } = getReplayPath(graph, node);
	const batchSize = Math.min(parameters.option(batchSizeField).number(), Math.floor(perMinute));
	const workflowId = context.getWorkflow().id;
	return {
		id: `${workflowId} ${context.getNode().id}`,
		queue: parameters.field(queueField).name(),
		workflowId: parameters.option(otherWorkflowsField).boolean() ? undefined : workflowId,
		scopes,
		batchSize: treatsItemsIndependently ? batchSize : 1,
		perMinute,
		guarded: isGuarded,
		webhooks: findNamedWebhooks(graph, node),
	};
}
