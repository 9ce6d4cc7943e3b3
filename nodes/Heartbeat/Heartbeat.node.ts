import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import { operationFields, runOperation, type Operations } from '../../lib/n8n/operations.ts';
import { beat, beatFields } from './beat.operation.ts';
import { fail, failFields, start, startFields } from './run.operations.ts';
import { getStatus, pause, remove, resume } from './status.operations.ts';
import { jobField } from './job-field.ts';

const operations: Operations = {
	beat: { fields: beatFields, execute: beat },
	delete: { fields: [], execute: remove },
	fail: { fields: failFields, execute: fail },
	getStatus: { fields: [], execute: getStatus },
	pause: { fields: [], execute: pause },
	resume: { fields: [], execute: resume },
	start: { fields: startFields, execute: start },
};

export class Heartbeat implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Heartbeat',
		name: 'heartbeat',
		icon: { light: 'file:heartbeat.svg', dark: 'file:heartbeat.dark.svg' },
		group: ['output'],
		version: 1,
		subtitle: '={{ $parameter.operation + ($parameter.job ? ": " + $parameter.job : "") }}',
		description: 'Report that a job ran, so that a missed or empty run raises an alert',
		defaults: { name: 'Heartbeat' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main],
		credentials: [postgresCredential],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'beat',
				options: [
					{
						name: 'Beat',
						value: 'beat',
						action: 'Report finished run',
						description: 'Say that the job has run, and how many items it handled',
					},
					{
						name: 'Delete',
						value: 'delete',
						action: 'Delete job',
						description: 'Stop expecting a job that is retired',
					},
					{
						name: 'Fail',
						value: 'fail',
						action: 'Report failed run',
						description: 'Raise an alert now',
					},
					{
						name: 'Get Status',
						value: 'getStatus',
						action: 'Get job status',
						description: 'Read the state without changing it',
					},
					{
						name: 'Pause',
						value: 'pause',
						action: 'Pause job',
						description: 'Raise no alert for the job until Resume',
					},
					{
						name: 'Resume',
						value: 'resume',
						action: 'Resume job',
						description: 'Expect a paused job again',
					},
					{
						name: 'Start',
						value: 'start',
						action: 'Report started run',
						description: 'Time the run, and notice if it never finishes',
					},
				],
			},
			jobField,
			...operationFields(operations),
		],
	};

	methods = { credentialTest, listSearch };

	async execute(this: IExecuteFunctions) {
		return await runOperation(this, operations);
	}
}
