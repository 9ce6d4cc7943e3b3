import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import { operationFields, runOperation, type Operations } from '../../lib/n8n/operations.ts';
import * as act from './act.operations.ts';
import * as read from './read.operations.ts';

const operations: Operations = {
	delete: { fields: act.deleteFields, execute: act.remove },
	discard: { fields: act.discardFields, execute: act.discard },
	editPayload: { fields: act.editFields, execute: act.edit },
	get: { fields: read.getFields, execute: read.get },
	getAll: { fields: read.getAllFields, execute: read.getAll },
	replay: { fields: act.replayFields, execute: act.replay },
	resolve: { fields: act.resolveFields, execute: act.resolve },
	statistics: { fields: read.statisticsFields, execute: read.statistics },
};

export class DeadLetterQueue implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Dead Letter Queue',
		name: 'deadLetterQueue',
		icon: { light: 'file:deadLetterQueue.svg', dark: 'file:deadLetterQueue.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ $parameter.operation + ($parameter.queue ? ": " + $parameter.queue : "") }}',
		description: 'List, replay, edit and close failed items',
		defaults: { name: 'Dead Letter Queue' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main],
		credentials: [postgresCredential],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'getAll',
				options: [
					{
						name: 'Delete',
						value: 'delete',
						action: 'Delete letter',
						description: 'Erase a letter and its item for good',
					},
					{
						name: 'Discard',
						value: 'discard',
						action: 'Discard letter',
						description: 'Close a letter without doing its work',
					},
					{
						name: 'Edit Payload',
						value: 'editPayload',
						action: 'Edit letter payload',
						description: 'Correct the item before a replay',
					},
					{
						name: 'Get',
						value: 'get',
						action: 'Get letter',
						description: 'Read one letter with its files',
					},
					{
						name: 'Get Many',
						value: 'getAll',
						action: 'Get many letters',
						description: 'List letters',
					},
					{
						name: 'Replay',
						value: 'replay',
						action: 'Replay letter',
						description: 'Ask Dead Letter Trigger to send a letter through again',
					},
					{
						name: 'Resolve',
						value: 'resolve',
						action: 'Resolve letter',
						description: "Say whether a letter's work happened",
					},
					{
						name: 'Statistics',
						value: 'statistics',
						action: 'Get queue statistics',
						description: 'Count the letters of each queue',
					},
				],
			},
			...operationFields(operations),
		],
	};

	methods = { credentialTest, listSearch };

	async execute(this: IExecuteFunctions) {
		return await runOperation(this, operations);
	}
}
