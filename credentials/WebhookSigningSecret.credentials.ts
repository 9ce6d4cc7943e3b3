import type { ICredentialType, Icon, INodeProperties } from 'n8n-workflow';

export class WebhookSigningSecret implements ICredentialType {
	name = 'webhookSigningSecret';

	displayName = 'Webhook Signing Secret';

	icon: Icon = {
		light: 'file:webhookSigningSecret.svg',
		dark: 'file:webhookSigningSecret.dark.svg',
	};

	documentationUrl =
		'https://unpkg.com/n8n-nodes-reliability/docs/nodes/verify-webhook-signature.md';

	properties: INodeProperties[] = [
		// Not required, because Notion and Asana send the secret to a workflow that already runs.
		{
			displayName: 'Secret',
			name: 'secret',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			description:
				'The signing secret as the provider shows it, with any prefix. For Discord and SendGrid, the public key.',
		},
		{
			displayName: 'Previous Secret',
			name: 'previousSecret',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			description: 'Also accepted while you change secrets. Clear it afterwards.',
		},
		{
			displayName: 'Verify Token',
			name: 'verifyToken',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			description:
				"Only for Meta: the token that you enter beside the callback URL in Meta's app dashboard",
		},
	];
}
