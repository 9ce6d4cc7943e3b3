import type { IExecuteFunctions, INodeProperties, ITriggerFunctions } from 'n8n-workflow';
import { storable } from '../policy/text.ts';
import type { Parameters } from './parameter.ts';

export const environmentField: INodeProperties = {
	displayName: 'Environment',
	name: 'environment',
	type: 'string',
	default: '',
	placeholder: 'e.g. production',
	description: "Names this n8n in alerts. Without this, it is the host of n8n's address.",
};

export function readEnvironment(
	context: IExecuteFunctions | ITriggerFunctions,
	parameters: Parameters,
): string {
	const host = URL.parse(context.getInstanceBaseUrl() ?? '')?.host;
	return storable(parameters.option(environmentField).text() || host || 'n8n', 100);
}
