import type { INodeProperties } from 'n8n-workflow';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { span } from '../../lib/policy/wording.ts';
import { PROVIDERS } from '../../lib/signature/providers.ts';
import type { Scheme } from '../../lib/signature/scheme.ts';
import { DEFAULT_TOLERANCE_SECONDS } from '../../lib/signature/timestamp.ts';

const providersWhere = (test: (scheme: Scheme) => unknown) =>
	Object.keys(PROVIDERS).filter((id) => test(PROVIDERS[id]!));

/** What the editor says about a provider, in the list and below it. */
function summary({ secretName, coversOnly, timestamp, signsUrl }: Scheme): string {
	const covers = coversOnly ?? `the body${signsUrl ? ' and the URL' : ''}`;
	const seconds = timestamp?.toleranceSeconds;
	const time = seconds
		? `Time window: ${span(seconds)}.`
		: `The time is not ${timestamp ? 'checked' : 'signed'}, so a copied request passes again: follow this node with Idempotency Key.`;
	return `The credential takes the ${secretName}. The signature covers ${covers}. ${time}`;
}

const providerChoices = [
	...Object.entries(PROVIDERS).map(([value, scheme]) => ({
		name: scheme.name,
		value,
		description: summary(scheme),
	})),
	{ name: 'Custom', value: 'custom', description: 'Describe how another sender signs' },
];

export const provider: INodeProperties = {
	displayName: 'Provider',
	name: 'provider',
	type: 'options',
	noDataExpression: true,
	default: 'standard-webhooks',
	description: 'Who sends the webhook',
	options: providerChoices,
};

export const notices: INodeProperties[] = [
	{
		displayName:
			"In the Webhook node, add the option 'Raw Body' and set 'Respond' to 'Using Respond to Webhook Node'",
		name: 'setUpNotice',
		type: 'notice',
		default: '',
	},
	...providersWhere((scheme) => scheme.coversOnly ?? !scheme.timestamp?.toleranceSeconds).map(
		(id): INodeProperties => ({
			displayName: summary(PROVIDERS[id]!),
			name: 'coverageNotice',
			type: 'notice',
			default: '',
			displayOptions: { show: { provider: [id] } },
		}),
	),
	{
		displayName:
			"The secret arrives in the provider's first request. Save the credential empty, register the webhook, then copy 'webhook.offeredSecret' from this node's Invalid output.",
		name: 'offerNotice',
		type: 'notice',
		default: '',
		displayOptions: { show: { provider: ['asana', 'notion'] } },
	},
	{
		displayName:
			"The provider checks the URL with another HTTP method first. In the Webhook node's settings, turn on 'Allow Multiple HTTP Methods', add GET (Meta, Dropbox) or HEAD (Trello, Intercom), and connect both outputs to this node.",
		name: 'methodNotice',
		type: 'notice',
		default: '',
		displayOptions: { show: { provider: ['dropbox', 'intercom', 'meta', 'trello'] } },
	},
];

export const answerInvalid: INodeProperties = {
	displayName: 'Answer Invalid Requests',
	name: 'answerInvalid',
	type: 'boolean',
	default: true,
	description:
		'Whether to answer 401. If off, answer from the Invalid output, or n8n will answer 200.',
};

export const largeNumbersAsText: INodeProperties = {
	displayName: 'Large Numbers as Text',
	name: 'largeNumbersAsText',
	type: 'boolean',
	default: false,
	description:
		"Whether whole numbers in 'body' that n8n would round, such as 64-bit IDs, become text with every digit",
};

export const publicUrl: INodeProperties = {
	displayName: 'Public URL',
	name: 'publicUrl',
	type: 'string',
	default: '',
	placeholder: 'e.g. https://hooks.example.com/webhook/sms',
	description: 'The URL as the provider has it, if that is not the one the Webhook node shows',
	displayOptions: {
		show: { '/provider': [...providersWhere((scheme) => scheme.signsUrl), 'custom'] },
	},
};

export const toleranceSeconds: INodeProperties = {
	displayName: 'Time Window (Seconds)',
	name: 'toleranceSeconds',
	type: 'number',
	typeOptions: { minValue: 0 },
	default: DEFAULT_TOLERANCE_SECONDS,
	description:
		"How far the signed time may be from the request's arrival, in place of the provider's own window. 0 turns the check off.",
	displayOptions: {
		show: { '/provider': [...providersWhere((scheme) => scheme.timestamp), 'custom'] },
	},
};

export const options = optionsOf(answerInvalid, largeNumbersAsText, publicUrl, toleranceSeconds);
