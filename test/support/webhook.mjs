import { parse } from 'node:querystring';
import { node, run } from './engine.mjs';

/** The item that n8n's Webhook node makes of a request when Raw Body is on. */
export function webhookItem({ url = 'https://n8n.example.com/webhook/in', headers, body = '' }) {
	const bytes = Buffer.from(body);
	const [webhookUrl, query] = url.split(/\?(.*)/s);
	const type = headers['content-type'] ?? 'application/json';
	const parsers = {
		'application/json': JSON.parse,
		'application/x-www-form-urlencoded': (text) => ({ ...parse(text) }),
		'text/plain': String,
	};
	let parsed;
	try {
		parsed = bytes.length ? parsers[type]?.(bytes.toString()) : undefined;
	} catch {
		// n8n would answer 422. The node must not depend on that.
	}
	return {
		json: { headers, params: {}, query: { ...parse(query ?? '') }, body: parsed, webhookUrl },
		binary: { data: { data: bytes.toString('base64'), mimeType: type } },
	};
}

/** A stand-in for the Webhook node, for `start`. It emits on the output of the request's method. */
export function webhookNode(parameters = {}, output = 0) {
	const all = { responseMode: 'responseNode', options: { rawBody: true }, ...parameters };
	const outputs = Array.isArray(all.httpMethod) ? all.httpMethod.length : 1;
	const description = {
		name: 'webhook',
		version: 1,
		group: ['trigger'],
		inputs: [],
		outputs: Array(outputs).fill('main'),
		properties: Object.keys(all).map((name) => ({ name, type: 'string', default: '' })),
	};
	async function execute() {
		return Array.from({ length: outputs }, (_, at) => (at === output ? this.getInputData() : []));
	}
	const implementation = { description, execute };
	return { type: 'n8n-nodes-base.webhook', parameters: all, implementation };
}

/** Runs one request through Webhook and Verify Webhook Signature in n8n's engine. */
export async function deliver(request, parameters, credential, more = {}) {
	const { settings, before = [], ...options } = more;
	const result = await run({
		mode: 'webhook',
		start: webhookNode({ httpMethod: request.method ?? 'POST' }),
		nodes: [...before, node('Verify', 'verifyWebhookSignature', parameters, settings)],
		items: [webhookItem(request)],
		credentials: { webhookSigningSecret: credential },
		...options,
	});
	return { ...result, valid: result.json('Verify', 0), invalid: result.json('Verify', 1) };
}
