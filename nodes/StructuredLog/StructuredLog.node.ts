import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { operationFields, runOperation, type Operations } from '../../lib/n8n/operations.ts';
import { getAll, getAllFields } from './get-all.operation.ts';
import { write, writeFields } from './write.operation.ts';

const operations: Operations = {
	getAll: { fields: getAllFields, execute: getAll },
	write: { fields: writeFields, execute: write },
};

export class StructuredLog implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Structured Log',
		name: 'structuredLog',
		icon: { light: 'file:structuredLog.svg', dark: 'file:structuredLog.dark.svg' },
		group: ['output'],
		version: 1,
		subtitle:
			'={{ $parameter.operation === "getAll" ? "search" : $parameter.level + ($parameter.event ? ": " + $parameter.event : "") }}',
		description: 'Write redacted JSON records of what happened, and search them by business ID',
		defaults: { name: 'Structured Log' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main],
		credentials: [
			{ ...postgresCredential, displayOptions: { hide: { destination: ['logger', 'file'] } } },
		],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'write',
				options: [
					{
						name: 'Get Many',
						value: 'getAll',
						action: 'Get many log records',
						description: 'Search the records in Postgres',
					},
					{
						name: 'Write',
						value: 'write',
						action: 'Write log record',
						description: 'Log the items and pass them on',
					},
				],
			},
			...operationFields(operations),
		],
	};

	methods = { credentialTest };

	async execute(this: IExecuteFunctions) {
		return await runOperation(this, operations);
	}
}
