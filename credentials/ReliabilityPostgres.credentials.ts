import type { Icon, ICredentialType, INodeProperties } from 'n8n-workflow';

export class ReliabilityPostgres implements ICredentialType {
	name = 'reliabilityPostgres';

	extends = ['postgres'];

	displayName = 'Reliability Postgres';

	icon: Icon = { light: 'file:reliabilityPostgres.svg', dark: 'file:reliabilityPostgres.dark.svg' };

	documentationUrl = 'https://unpkg.com/n8n-nodes-reliability/docs/production.md';

	properties: INodeProperties[] = [
		{
			displayName: 'Maximum Number of Connections',
			name: 'maxConnections',
			type: 'number',
			default: 5,
			description: 'Per n8n process. Connections are held only during a query and close when idle.',
		},
		{
			displayName: 'Schema',
			name: 'schema',
			type: 'string',
			default: 'reliability',
			description: 'Where the tables are kept. The schema and its tables are created on first use.',
		},
		// eslint-disable-next-line @n8n/community-nodes/credential-password-field -- a CA certificate is public
		{
			displayName: 'CA Certificate',
			name: 'caCertificate',
			type: 'string',
			typeOptions: { rows: 4 },
			default: '',
			placeholder: 'e.g. -----BEGIN CERTIFICATE-----',
			description:
				"The private authority that signed the server's certificate, in PEM form. With this set, the connection always uses SSL.",
		},
	];
}
