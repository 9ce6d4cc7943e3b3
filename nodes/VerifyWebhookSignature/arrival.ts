import { isBinaryValue, type IBinaryData, type INodeExecutionData } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { fieldsOf, isObject } from '../../lib/policy/json.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { openRequest, valuesAt, type WebhookRequest } from '../../lib/signature/request.ts';
import { calledUrls, type UrlParts } from '../../lib/signature/url.ts';
import type { Receiver } from './receiver.ts';

/** Rebuilds the request from a Webhook item. `hasBytes` is false for a multipart form. */
export async function readRequest(
	{ context, items }: Batch,
	index: number,
	receiver: Receiver,
	publicUrl?: UrlParts,
): Promise<{ request: WebhookRequest; hasBytes: boolean }> {
	const item = items[index]!;
	const { headers, query, params, webhookUrl } = item.json;
	if (!isObject(headers)) {
		throw new Problem(
			"The item has no 'headers', so it is not a webhook request",
			'Connect this node to a Webhook node. Any node between them must keep all fields.',
		);
	}
	// n8n takes a multipart form apart, and a file in it can be named like the raw body. Checking
	// that file would vouch for form fields that nobody signed.
	const hasBytes = !Object.entries(headers).some(
		([name, value]) =>
			name.toLowerCase() === 'content-type' &&
			/^\W*multipart\/form-data/i.test(JSON.stringify(value)),
	);
	const stored = hasBytes ? rawBodyOf(item, receiver) : undefined;
	const body = stored?.id
		? await context.helpers.getBinaryDataBuffer(index, stored)
		: Buffer.from(stored?.data ?? '', 'base64');
	const request: WebhookRequest = openRequest({
		method: receiver.method ?? (body.length ? 'POST' : 'GET'),
		headers,
		query: fieldsOf(query),
		body,
		urls: () =>
			calledUrls({
				webhookUrl: typeof webhookUrl === 'string' ? webhookUrl : '',
				publicUrl,
				params: fieldsOf(params),
				query: request.query,
				header: (name) => request.header(name),
			}),
	});
	return { request, hasBytes };
}

function rawBodyOf(item: INodeExecutionData, receiver: Receiver): IBinaryData {
	// A node in between may have dropped the bytes. In combined binary mode they are in the JSON.
	const stored = [item, receiver.item]
		.flatMap((each) => [each?.binary?.data, ...valuesAt(each?.json, '_files.data')])
		.find(isBinaryValue);
	if (stored) return stored;
	if (receiver.rawBody) {
		throw new Problem(
			'The item has no raw body',
			`Unpin the data of '${receiver.name}', because pinned data has no raw body, and send the request again`,
		);
	}
	throw new Problem(
		"The Webhook node's 'Raw Body' option is off",
		`Open '${receiver.name}', choose 'Add option' under 'Options', and turn on 'Raw Body'. A signature covers the exact bytes, which n8n otherwise drops.`,
	);
}
