import type { INodeProperties } from 'n8n-workflow';

// The settings that go with 'Safe to Repeat', on Claim and on Backoff Wait.

export type SafetyReason = 'key' | 'harmless';

export const safeBecauseField: INodeProperties = {
	displayName: 'Safe Because',
	name: 'safeBecause',
	type: 'options',
	default: 'key',
	options: [
		{
			name: 'Destination Honours the Key',
			value: 'key',
			description: 'Applies only to the nodes that send idempotency.key',
		},
		{
			name: 'Work Is Harmless Twice',
			value: 'harmless',
			description: 'Applies to every node, as for an upsert or a sub-workflow that sends the key',
		},
	],
};

export const safeHoursField: INodeProperties = {
	displayName: 'Safe For (Hours)',
	name: 'safeHours',
	type: 'number',
	typeOptions: { minValue: 0.0001, maxValue: 87_600 },
	default: 24,
	description:
		'How long the destination remembers keys. After that, work that may have happened is no longer repeated.',
};

export function describeMissingKey(nodeName: string): string {
	return `'Safe to Repeat' does not apply to "${nodeName}", which does not send the key. Send {{ $json.idempotency.key }} as its Idempotency-Key header, or set 'Safe Because' to 'Work Is Harmless Twice'.`;
}
