import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import {
	SETTLING,
	operationFields,
	outputsByOperation,
	runOperation,
	type Operations,
} from '../../lib/n8n/operations.ts';
import { check, checkFields } from './check.operation.ts';
import { record, recordFields } from './record.operation.ts';
import { circuitField } from './settings.ts';
import { status } from './status.operations.ts';

const operations: Operations = {
	check: { outputNames: ['Allowed', 'Blocked'], gate: true, fields: checkFields, execute: check },
	forceOpen: { fields: [circuitField], execute: (batch) => status(batch, 'forced_open') },
	getStatus: { fields: [circuitField], execute: status },
	record: {
		...SETTLING,
		outputNames: ['Succeeded', 'Failed'],
		gate: true,
		fields: recordFields,
		execute: record,
	},
	reset: { fields: [circuitField], execute: (batch) => status(batch, 'closed') },
};

export class CircuitBreaker implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Circuit Breaker',
		name: 'circuitBreaker',
		icon: { light: 'file:circuitBreaker.svg', dark: 'file:circuitBreaker.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ $parameter.operation + ($parameter.circuit ? ": " + $parameter.circuit : "") }}',
		description: 'Stop calling a service that is down, and start again when it is back',
		defaults: { name: 'Circuit Breaker' },
		inputs: [NodeConnectionTypes.Main],
		outputs: outputsByOperation(operations),
		credentials: [postgresCredential],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'check',
				options: [
					{
						name: 'Check',
						value: 'check',
						action: 'Check circuit',
						description: 'Ask before the call whether it may go',
					},
					{
						name: 'Force Open',
						value: 'forceOpen',
						action: 'Force circuit open',
						description: 'Block all calls until Reset',
					},
					{
						name: 'Get Status',
						value: 'getStatus',
						action: 'Get circuit status',
						description: 'Read the state without changing it',
					},
					{
						name: 'Record',
						value: 'record',
						action: 'Record result',
						description: 'Count the result. Wire both outputs of the call here.',
					},
					{
						name: 'Reset',
						value: 'reset',
						action: 'Reset circuit',
						description: 'Close the circuit and forget its failures',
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
