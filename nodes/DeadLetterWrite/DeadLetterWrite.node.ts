import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { runBatch } from '../../lib/n8n/batch.ts';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import { SETTLING } from '../../lib/n8n/operations.ts';
import { letterFields } from './letter-fields.ts';
import { write } from './write.ts';

export class DeadLetterWrite implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Dead Letter Write',
		name: 'deadLetterWrite',
		icon: { light: 'file:deadLetterWrite.svg', dark: 'file:deadLetterWrite.dark.svg' },
		group: ['output'],
		version: 1,
		subtitle: '={{ $parameter.queue || "queue of the claim" }}',
		description: 'Keep a failed item whole, so that it can be replayed',
		defaults: { name: 'Dead Letter Write' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main],
		credentials: [postgresCredential],
		properties: letterFields,
	};

	methods = { credentialTest, listSearch };

	async execute(this: IExecuteFunctions) {
		return await runBatch(this, { ...SETTLING, storesItems: true }, write);
	}
}
