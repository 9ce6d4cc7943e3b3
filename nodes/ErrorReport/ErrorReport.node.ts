import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { runBatch } from '../../lib/n8n/batch.ts';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { SETTLING } from '../../lib/n8n/operations.ts';
import { report } from './report.ts';
import { reportFields } from './settings.ts';

export class ErrorReport implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Error Report',
		name: 'errorReport',
		icon: { light: 'file:errorReport.svg', dark: 'file:errorReport.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ "notify from " + ($parameter.options.notifyFrom || "medium") }}',
		description: 'Turn failures into alerts that are safe to send, one for each incident',
		defaults: { name: 'Error Report' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main, NodeConnectionTypes.Main],
		outputNames: ['Notify', 'Hold'],
		credentials: [{ ...postgresCredential, required: false }],
		properties: reportFields,
	};

	methods = { credentialTest };

	async execute(this: IExecuteFunctions) {
		return await runBatch(this, { ...SETTLING, outputs: 2 }, report);
	}
}
