import type { INodeProperties } from 'n8n-workflow';
import { optionsOf, shownWhen } from '../../lib/n8n/fields.ts';
import { safeBecauseField, safeHoursField } from '../../lib/n8n/safety-fields.ts';
import { keyFields } from './key-fields.ts';

export const safeField: INodeProperties = {
	displayName: 'Safe to Repeat',
	name: 'safeToRepeat',
	type: 'boolean',
	default: false,
	description:
		'Whether the destination ignores a repeated request. If so, a time-out or crash is retried. If not, it waits for a person.',
};

export const compareField: INodeProperties = {
	displayName: 'Compare Fields',
	name: 'compareFields',
	type: 'string',
	default: '',
	requiresDataPath: 'multiple',
	placeholder: 'e.g. body.amount, body.currency',
	description:
		'Fields that a duplicate must repeat exactly. A known key with other values goes to Needs Review.',
};

export const leaseField: INodeProperties = {
	displayName: 'Lease (Seconds)',
	name: 'leaseSeconds',
	type: 'number',
	typeOptions: { minValue: 0.001, maxValue: 31_536_000 },
	default: 900,
	description:
		'How long after a crash the item becomes a dead letter. A running execution renews its lease.',
};

export const retentionField: INodeProperties = {
	displayName: 'Remember Keys For (Days)',
	name: 'retentionDays',
	type: 'number',
	typeOptions: { minValue: 0.000001, maxValue: 36_500 },
	default: 30,
	description: 'How long a finished key keeps duplicates out',
};

export const elsewhereField: INodeProperties = {
	displayName: 'Confirmed in Another Workflow',
	name: 'confirmElsewhere',
	type: 'boolean',
	default: false,
	description:
		'Whether claims stay open until their lease ends when this execution finishes without confirming them',
};

export const claimFields = [
	...keyFields,
	safeField,
	...shownWhen({ safeToRepeat: [true] }, safeBecauseField, safeHoursField),
	optionsOf(compareField, leaseField, retentionField, elsewhereField),
];

export const skipFields = [...keyFields, optionsOf(compareField, retentionField)];
