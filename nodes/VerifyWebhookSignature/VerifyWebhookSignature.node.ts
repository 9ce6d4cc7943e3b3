import {
	NodeConnectionTypes,
	type ICredentialsDecrypted,
	type IExecuteFunctions,
	type INodeCredentialTestResult,
	type INodeExecutionData,
	type INodeType,
	type INodeTypeDescription,
} from 'n8n-workflow';
import { runBatch, type Batch } from '../../lib/n8n/batch.ts';
import { paced } from '../../lib/policy/pace.ts';
import { readSecret } from '../../lib/signature/keys.ts';
import type { Answer } from '../../lib/signature/verdict.ts';
import type { Secrets } from '../../lib/signature/verify.ts';
import { checkItem } from './check.ts';
import { customFields } from './custom.ts';
import { notices, options, provider } from './fields.ts';

export class VerifyWebhookSignature implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Verify Webhook Signature',
		name: 'verifyWebhookSignature',
		icon: {
			light: 'file:verifyWebhookSignature.svg',
			dark: 'file:verifyWebhookSignature.dark.svg',
		},
		group: ['transform'],
		version: 1,
		subtitle: '={{$parameter["provider"]}}',
		description: 'Check that a webhook request really comes from its provider',
		defaults: { name: 'Verify Webhook Signature' },
		inputs: [NodeConnectionTypes.Main],
		outputs: [NodeConnectionTypes.Main, NodeConnectionTypes.Main],
		outputNames: ['Valid', 'Invalid'],
		credentials: [{ name: 'webhookSigningSecret', required: true, testedBy: 'testSigningSecret' }],
		properties: [provider, ...notices, ...customFields, options],
	};

	methods = {
		credentialTest: {
			testSigningSecret({ data }: ICredentialsDecrypted): Promise<INodeCredentialTestResult> {
				return Promise.resolve(
					readSecret(data?.secret, 'Secret')
						? { status: 'OK', message: 'Only a delivery can show whether the secret is right' }
						: {
								status: 'Error',
								message:
									"'Secret' is empty, so no delivery will pass. With Notion or Asana, save it like this and fill it in after the handshake.",
							},
				);
			},
		},
	};

	async execute(this: IExecuteFunctions) {
		return await runBatch(
			this,
			{ outputs: 2, gate: true, answersFaults: true, faultJson },
			checkAndAnswer,
		);
	}
}

/** After a fault, the secret and the scheme may be unknown, so any header could hold the secret. */
function faultJson({ json: { headers, query, ...rest } }: INodeExecutionData) {
	return rest;
}

async function checkAndAnswer(batch: Batch): Promise<void> {
	const { context } = batch;
	const hints = new Set<string>();
	let answer: Answer | undefined;
	let faulted = false;
	try {
		const secrets = await context.getCredentials<Secrets>('webhookSigningSecret');
		for await (const index of paced(batch.items.keys())) {
			try {
				const due = await checkItem(batch, index, secrets, hints);
				answer ??= due;
			} catch (fault) {
				faulted = true;
				batch.fail(index, fault);
			}
		}
	} catch (fault) {
		faulted = true;
		batch.failRest(fault);
	}
	for (const hint of hints) batch.hint(hint);

	// Under "Continue" the execution ends well, and n8n would answer 200 to a delivery that nobody
	// checked. A node that stops gets its 500 from n8n, and may yet be retried.
	if (faulted) answer = context.continueOnFail() ? { statusCode: 500 } : undefined;
	if (answer) await context.sendResponse({ headers: {}, ...answer });
}
