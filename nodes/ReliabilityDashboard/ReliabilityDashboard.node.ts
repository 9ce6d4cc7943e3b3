import type { IncomingMessage, ServerResponse } from 'node:http';
import type {
	IHookFunctions,
	INodeType,
	INodeTypeDescription,
	IWebhookDescription,
	IWebhookFunctions,
	IWebhookResponseData,
} from 'n8n-workflow';
import { credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { toNodeError } from '../../lib/n8n/errors.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { announce, readOnlyField, siteOf, withdraw } from './site.ts';

const address = {
	path: '={{ $parameter.path }}',
	isFullPath: true,
	responseMode: 'onReceived',
} satisfies Partial<IWebhookDescription>;

export class ReliabilityDashboard implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Reliability Dashboard',
		name: 'reliabilityDashboard',
		icon: { light: 'file:reliabilityDashboard.svg', dark: 'file:reliabilityDashboard.dark.svg' },
		group: ['trigger'],
		version: 1,
		subtitle: '={{ "/" + $parameter.path + ($parameter.options.readOnly ? " (read-only)" : "") }}',
		description: 'Serve a web page to see and fix dead letters, circuits, jobs and errors',
		eventTriggerDescription: 'Publish the workflow, then open the production URL',
		activationMessage: 'The dashboard is now at its production URL.',
		defaults: { name: 'Reliability Dashboard' },
		inputs: [],
		outputs: [],
		credentials: [
			{ ...postgresCredential, displayName: 'Database' },
			// eslint-disable-next-line @n8n/community-nodes/no-credential-reuse, @n8n/community-nodes/valid-credential-references -- n8n's generic login, as its Webhook node uses it
			{ name: 'httpBasicAuth', displayName: 'Sign-In', required: true },
		],
		webhooks: [
			{ name: 'default', httpMethod: 'GET', ndvHideMethod: true, ...address },
			{ name: 'setup', httpMethod: 'POST,HEAD', ndvHideUrl: true, ...address },
		],
		properties: [
			{
				displayName:
					'Publish the workflow, open the production URL, and sign in with the Basic Auth user and password. Visits create no executions.',
				name: 'publishNotice',
				type: 'notice',
				default: '',
			},
			{
				displayName: 'Path',
				name: 'path',
				type: 'string',
				required: true,
				noDataExpression: true,
				default: 'reliability',
				placeholder: 'e.g. reliability',
				description: "The end of the dashboard's address",
			},
			optionsOf(readOnlyField),
		],
	};

	methods = { credentialTest };

	webhookMethods = {
		default: {
			checkExists: () => Promise.resolve(false),
			async create(this: IHookFunctions): Promise<boolean> {
				try {
					await announce(this);
					return true;
				} catch (fault) {
					throw toNodeError(this.getNode(), fault);
				}
			},
			async delete(this: IHookFunctions): Promise<boolean> {
				await withdraw(this);
				return true;
			},
		},
	};

	async webhook(this: IWebhookFunctions): Promise<IWebhookResponseData> {
		// The pages and their libraries load at the first visit, not when n8n starts.
		const { serve } = await import('./serve.ts');
		await serve(
			this.getRequestObject() as IncomingMessage,
			this.getResponseObject() as ServerResponse,
			siteOf(this),
		);
		return { noWebhookResponse: true };
	}
}
