import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { restoreInput } from '../../lib/n8n/agenda.ts';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import {
	SETTLING,
	operationFields,
	outputsByOperation,
	runOperation,
	type Operations,
} from '../../lib/n8n/operations.ts';
import { acquire, acquireFields } from './acquire.operation.ts';
import { collect, pairCollected } from './collect.operation.ts';
import { limiterField } from './fields.ts';
import { pause, pauseFields, reset } from './pause.operations.ts';
import { limitRate, rateFields } from './rate.operation.ts';
import { release, releaseFields } from './release.operation.ts';

const GATE = { outputNames: ['Allowed', 'Blocked'], gate: true };

const operations: Operations = {
	acquire: { ...GATE, fields: acquireFields, execute: acquire },
	collect: { ...SETTLING, fields: [], execute: collect },
	pause: { ...SETTLING, fields: pauseFields, execute: pause },
	rate: { ...GATE, fields: rateFields, execute: limitRate },
	release: { ...SETTLING, fields: releaseFields, execute: release },
	reset: { fields: [limiterField], execute: reset },
};

export class Throttle implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Throttle',
		name: 'throttle',
		icon: { light: 'file:throttle.svg', dark: 'file:throttle.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle:
			'={{ ($parameter.operation === "rate" ? $parameter.calls + " per " + $parameter.periodSeconds + " s" : $parameter.operation) + ($parameter.limiter ? ": " + $parameter.limiter : "") }}',
		description: 'Share a rate limit or a lock between all executions and workers',
		defaults: { name: 'Throttle' },
		inputs: [NodeConnectionTypes.Main],
		outputs: outputsByOperation(operations),
		credentials: [postgresCredential],
		properties: [
			{
				displayName: 'Operation',
				name: 'operation',
				type: 'options',
				noDataExpression: true,
				default: 'rate',
				options: [
					{
						name: 'Acquire',
						value: 'acquire',
						action: 'Acquire slot',
						description: 'Wait for a lock, or for one of several slots',
					},
					{
						name: 'Collect',
						value: 'collect',
						action: 'Collect batch',
						description: 'Join the items that went in turns into one batch again',
					},
					{
						name: 'Limit Rate',
						value: 'rate',
						action: 'Limit rate',
						description: 'Send each item on when its turn comes. Put it directly before the call.',
					},
					{
						name: 'Pause',
						value: 'pause',
						action: 'Pause limiter',
						description: "Make everyone wait after a 429. Wire the call's error output here.",
					},
					{
						name: 'Release',
						value: 'release',
						action: 'Release slot',
						description: "Free the item's slot before the execution ends",
					},
					{
						name: 'Reset',
						value: 'reset',
						action: 'Reset rate limiter',
						description: 'End a pause, and forget the calls made so far',
					},
				],
			},
			...operationFields(operations),
		],
	};

	methods = { credentialTest, listSearch };

	async execute(this: IExecuteFunctions) {
		restoreInput(this);
		const outputs = await runOperation(this, operations);
		if (outputs) pairCollected(this, outputs);
		return outputs;
	}
}
