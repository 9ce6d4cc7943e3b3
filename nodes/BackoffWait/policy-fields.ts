import type { INodeProperties } from 'n8n-workflow';
import { classRuleFields, optionsOf } from '../../lib/n8n/fields.ts';
import type { Parameters } from '../../lib/n8n/parameter.ts';
import { safeBecauseField, safeHoursField } from '../../lib/n8n/safety-fields.ts';
import type { BackoffPolicy } from '../../lib/policy/backoff.ts';

const SECONDS = { minValue: 0, maxValue: 31_536_000 };

const retriesField: INodeProperties = {
	displayName: 'Max Retries',
	name: 'maxRetries',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 100, numberPrecision: 0 },
	default: 4,
	description: 'How often each item is tried again after its first attempt',
};

const firstDelayField: INodeProperties = {
	displayName: 'First Delay (Seconds)',
	name: 'firstDelaySeconds',
	type: 'number',
	typeOptions: SECONDS,
	default: 1,
	description:
		'The wait before the first retry. A longer Retry-After from the service always wins.',
};

const maxDelayField: INodeProperties = {
	displayName: 'Max Delay (Seconds)',
	name: 'maxDelaySeconds',
	type: 'number',
	typeOptions: SECONDS,
	default: 30,
	description: 'Delays stop growing here',
};

const growthField: INodeProperties = {
	displayName: 'Delay Growth',
	name: 'growth',
	type: 'options',
	default: 'exponential',
	options: [
		{ name: 'Exponential', value: 'exponential', description: '1, 2, 4, 8 times the first delay' },
		{ name: 'Fixed', value: 'fixed', description: 'Always the first delay' },
		{ name: 'Linear', value: 'linear', description: '1, 2, 3, 4 times the first delay' },
	],
};

const jitterField: INodeProperties = {
	displayName: 'Jitter',
	name: 'jitter',
	type: 'options',
	default: 'proportional',
	description: 'Spreads the retries of different executions apart',
	options: [
		{ name: '20% Either Way', value: 'proportional' },
		{
			name: 'Decorrelated',
			value: 'decorrelated',
			description: 'From the first delay to three times the last',
		},
		{ name: 'Full', value: 'full', description: 'From zero to the delay' },
		{ name: 'None', value: 'none' },
	],
};

const deadlineField: INodeProperties = {
	displayName: 'Deadline (Seconds)',
	name: 'deadlineSeconds',
	type: 'number',
	typeOptions: { ...SECONDS, minValue: 0.001 },
	default: 600,
	description:
		'No retry starts later than this after the first failure. Without it, an item gives up when it is asked to wait more than 10 minutes.',
};

export const safeField: INodeProperties = {
	displayName: 'Safe to Repeat',
	name: 'safeToRepeat',
	type: 'boolean',
	default: false,
	description:
		'Whether to retry a call that may have gone through, such as a time-out. Not needed for GET, PUT and DELETE requests, or when Claim says so.',
};

export const policyFields = [
	retriesField,
	firstDelayField,
	optionsOf(
		maxDelayField,
		growthField,
		jitterField,
		deadlineField,
		safeField,
		safeBecauseField,
		safeHoursField,
		...classRuleFields,
	),
];

export function readPolicy(parameters: Parameters, index: number): BackoffPolicy {
	const deadline = parameters.option(deadlineField);
	return {
		maxRetries: parameters.field(retriesField).number(index),
		firstDelayMs: parameters.field(firstDelayField).number(index) * 1000,
		maxDelayMs: parameters.option(maxDelayField).number(index) * 1000,
		growth: parameters.option(growthField).choice(index),
		jitter: parameters.option(jitterField).choice(index),
		deadlineMs: deadline.isSet ? deadline.number(index) * 1000 : undefined,
	};
}
