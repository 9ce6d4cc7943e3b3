import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { runBatch } from '../../lib/n8n/batch.ts';
import { SETTLING } from '../../lib/n8n/operations.ts';
import { policyFields } from './policy-fields.ts';
import { backOff } from './wait.ts';

export class BackoffWait implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Backoff Wait',
		name: 'backoffWait',
		icon: { light: 'file:backoffWait.svg', dark: 'file:backoffWait.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ "up to " + $parameter.maxRetries + " retries" }}',
		description: 'Retry only the failed items, with growing delays, when that is safe',
		defaults: { name: 'Backoff Wait' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main, NodeConnectionTypes.Main],
		outputNames: ['Retry', 'Give Up'],
		properties: [
			{
				displayName:
					"Wire a node's error output here, Retry back to that node, and Give Up to Dead Letter Write",
				name: 'wiringNotice',
				type: 'notice',
				default: '',
			},
			...policyFields,
		],
	};

	async execute(this: IExecuteFunctions) {
		let wake: Date | undefined;
		const outputs = await runBatch(this, { ...SETTLING, outputs: 2, gate: true }, async (batch) => {
			wake = await backOff(batch);
		});
		if (wake && outputs) {
			// After a stored wait n8n does not run the node again, but sends its input out of Retry.
			this.getExecuteData().data = { main: [outputs[0]!] };
			await this.putExecutionToWait(wake);
		}
		return outputs;
	}
}
