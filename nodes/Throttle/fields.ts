import type { INodeProperties } from 'n8n-workflow';
import { nameField } from '../../lib/n8n/name-field.ts';
import type { Parameters } from '../../lib/n8n/parameter.ts';
import { keyFromValue } from '../../lib/policy/key.ts';
import { limiterOf, type Limiter, type LimiterKind } from '../../lib/policy/limiter.ts';

export const limiterField = nameField('limiters', {
	displayName: 'Limiter',
	name: 'limiter',
	required: true,
	placeholder: 'e.g. crm-api',
	description: 'All workflows and workers that use this name share one limit',
});

export const keyField: INodeProperties = {
	displayName: 'Key',
	name: 'key',
	type: 'string',
	default: '',
	placeholder: 'e.g. {{ $json.customerId }}',
	description: 'Gives each value, such as each customer, a limit of its own',
};

export const maxWaitField: INodeProperties = {
	displayName: 'Max Wait (Seconds)',
	name: 'maxWaitSeconds',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 86_400 },
	default: 600,
	description: 'Items that would wait longer leave by Blocked, with the time to try again',
};

export const checkWiringField: INodeProperties = {
	displayName: 'Check Wiring',
	name: 'checkWiring',
	type: 'boolean',
	default: true,
	description:
		'Whether to refuse a canvas on which calls could get round the limit, or a later node would take part of a batch for the whole',
};

export function readLimiter(parameters: Parameters, kind: LimiterKind, index: number): Limiter {
	const name = parameters.field(limiterField).name(index);
	const key = parameters.field(keyField);
	return limiterOf(kind, name, key.isSet ? keyFromValue(name, key.value(index)).id : undefined);
}
