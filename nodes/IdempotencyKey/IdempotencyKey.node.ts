import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { credentialTest } from '../../lib/n8n/connect.ts';
import {
	SETTLING,
	operationFields,
	outputsByOperation,
	runOperation,
	type Operations,
} from '../../lib/n8n/operations.ts';
import { claimFields, skipFields } from './claim-fields.ts';
import { claim } from './claim.operation.ts';
import { confirm, confirmFields } from './confirm.operation.ts';
import { extendFields, extendLease } from './extend.operation.ts';
import { keyFields } from './key-fields.ts';
import { deriveKey, get, getAll, getAllFields, remove } from './lookup.operations.ts';
import { release, releaseFields } from './release.operation.ts';

const GATE = { outputNames: ['New', 'Duplicate', 'Needs Review'], gate: true };

const operations: Operations = {
	claim: { ...GATE, fields: claimFields, execute: claim },
	confirm: { ...SETTLING, fields: confirmFields, execute: confirm },
	delete: { fields: keyFields, execute: remove },
	deriveKey: { fields: keyFields, execute: deriveKey },
	extendLease: { fields: extendFields, execute: extendLease },
	get: { fields: keyFields, execute: get },
	getAll: { fields: getAllFields, execute: getAll },
	release: { ...SETTLING, fields: releaseFields, execute: release },
	skipDuplicates: { ...GATE, fields: skipFields, execute: (batch) => claim(batch, true) },
};

export class IdempotencyKey implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Idempotency Key',
		name: 'idempotencyKey',
		icon: { light: 'file:idempotencyKey.svg', dark: 'file:idempotencyKey.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ $parameter.operation + ($parameter.scope ? ": " + $parameter.scope : "") }}',
		description: 'Let each order, payment or event through exactly once',
		defaults: { name: 'Idempotency Key' },
		inputs: [NodeConnectionTypes.Main],
		outputs: outputsByOperation(operations),
		credentials: [
			{
				name: 'reliabilityPostgres',
				required: true,
				testedBy: 'reliabilityPostgresTest',
				displayOptions: { hide: { operation: ['deriveKey'] } },
			},
		],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'claim',
				options: [
					{
						name: 'Claim',
						value: 'claim',
						action: 'Claim key',
						description: 'Store the item and take its key before the work',
					},
					{
						name: 'Confirm',
						value: 'confirm',
						action: 'Confirm key',
						description: 'Record that the work is done',
					},
					{
						name: 'Delete',
						value: 'delete',
						action: 'Delete key',
						description: 'Forget a key, so that it is New again',
					},
					{
						name: 'Derive Key',
						value: 'deriveKey',
						action: 'Derive key',
						description: 'Compute a key without using the database',
					},
					{
						name: 'Extend Lease',
						value: 'extendLease',
						action: 'Extend lease',
						description: 'Give the work more time',
					},
					{
						name: 'Get',
						value: 'get',
						action: 'Get key',
						description: 'Look up the state of a key',
					},
					{
						name: 'Get Many',
						value: 'getAll',
						action: 'Get many keys',
						description: 'List the keys of a scope',
					},
					{
						name: 'Release',
						value: 'release',
						action: 'Release key',
						description: 'Free a key whose work did not happen',
					},
					{
						name: 'Skip Duplicates',
						value: 'skipDuplicates',
						action: 'Skip duplicates',
						description: 'Claim and confirm at once. An item that fails later is not recovered.',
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
