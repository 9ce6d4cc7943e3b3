import { isIP } from 'node:net';
import type { IExecuteFunctions } from 'n8n-workflow';
import type { WebhookRequest } from '../../lib/signature/request.ts';
import { splitUrl } from '../../lib/signature/url.ts';

const MAX_HOPS = 5;

/** One line in n8n's log. Of the caller's text, only well-formed IP addresses get into it. */
export function logRejection(
	context: IExecuteFunctions,
	rejected: { provider: string; reason: string; request: WebhookRequest; webhookUrl: unknown },
): void {
	const { provider, reason, request, webhookUrl } = rejected;
	// n8n does not pass on the socket's address, so only a proxy can supply one.
	const hops = (request.header('x-forwarded-for') ?? request.header('x-real-ip') ?? '')
		.split(',')
		.slice(-MAX_HOPS)
		.map((hop) => hop.trim().replace(/%.*|(?<=\.\d{1,3}):\d+$/s, ''))
		.filter((hop) => isIP(hop));
	const sourceIp = hops.join(', ') || 'unknown';
	const path = (typeof webhookUrl === 'string' && splitUrl(webhookUrl)?.path) || 'unknown';
	context.logger.warn(
		`Refused a webhook: provider=${provider} reason=${reason} path=${path} sourceIp=${sourceIp}`,
		{
			provider,
			reason,
			path,
			sourceIp,
			workflowId: context.getWorkflow().id,
			executionId: context.getExecutionId(),
		},
	);
}
