import { hash } from 'node:crypto';
import { isScalar } from '../policy/json.ts';
import type { AlgorithmName } from './algorithms.ts';
import { formFields, valuesAt, type WebhookRequest } from './request.ts';
import type { Signed } from './scheme.ts';
import { entries } from './source.ts';
import { reject, type Rejection } from './verdict.ts';

// Signed strings that a template cannot express.

/** n8n reads no more than this either. It bounds the sorting that a stranger can ask for. */
const MAX_FORM_FIELDS = 1000;

export const twilioMessage: Signed = (request) => {
	const { bodySHA256 } = request.query;
	const urls = [...new Set(request.urls().flatMap(withAndWithoutPort))];
	if (bodySHA256 !== undefined) {
		if (bodySHA256 === hash('sha256', request.body)) return urls.map((url) => [url]);
		return reject(
			'signature_mismatch',
			"The body does not match the URL's 'bodySHA256'",
			'The body was changed on the way',
		);
	}
	if (request.body.toString().split('&', MAX_FORM_FIELDS + 1).length > MAX_FORM_FIELDS) {
		return reject(
			'unsupported_body',
			`The form has more than ${MAX_FORM_FIELDS} fields`,
			'The request did not come from Twilio',
		);
	}
	// The content type is not signed, so any body counts as a form here and none goes unchecked.
	const form = formFields(request.body);
	const fields = Object.keys(form)
		.sort()
		.flatMap((name) => [...new Set([form[name]].flat())].sort().map((value) => name + value));
	const text = Buffer.from(fields.join(''));
	return urls.map((url) => [url, text]);
};

/** Twilio keeps the port for some products and drops it for others. */
function withAndWithoutPort(url: string): string[] {
	const [, host, port, rest] = /^(\w+:\/\/[^/?]*?)(:\d+)?([/?].*)?$/s.exec(url) ?? [];
	if (!host) return [url];
	const usual = url.startsWith('https:') ? ':443' : ':80';
	return ['', port ?? usual].map((each) => host + each + (rest ?? ''));
}

const twilioSetting = entries('algorithm=', 'x-twilio-webhooks-signature-settings');

export function twilioAlgorithm(request: WebhookRequest): AlgorithmName | Rejection {
	const named = twilioSetting.read(request)?.[0]?.toUpperCase() ?? 'HMAC_SHA1';
	if (named === 'HMAC_SHA1') return 'hmacSha1';
	if (named === 'HMAC_SHA256') return 'hmacSha256';
	return reject(
		'malformed_signature',
		'The request names an unknown signing algorithm',
		'The shared key uses an algorithm other than HMAC_SHA1 or HMAC_SHA256',
	);
}

export const hubspotMessage: Signed = (request, { timestamp = '' }) =>
	request
		.urls()
		.map((url) => url.replace(/%(3[ABF]|2[14789ACF]|40)/gi, decodeURIComponent))
		.map((url) => [request.method, url, request.body, timestamp]);

export const mailgunMessage: Signed = (_, { timestamp = '', id }) => {
	const token = id();
	return token === undefined ? malformed("'signature.token' in the body") : [[timestamp, token]];
};

export const mercadoPagoMessage: Signed = (request, { timestamp }) => {
	const values = {
		id: request.query['data.id'],
		'request-id': request.header('x-request-id'),
		ts: timestamp,
	};
	let text = '';
	for (const [name, value = ''] of Object.entries(values)) {
		// A semicolon would let one value pose as two.
		if (typeof value !== 'string' || value.includes(';')) return malformed(`the signed '${name}'`);
		if (value) text += `${name}:${value};`;
	}
	return [[text]];
};

const ADYEN_FIELDS = [
	'pspReference',
	'originalReference',
	'merchantAccountCode',
	'merchantReference',
	'amount.value',
	'amount.currency',
	'eventCode',
	'success',
];

export function* adyenParts(request: WebhookRequest): Iterable<WebhookRequest> {
	const [items] = valuesAt(request.json(), 'notificationItems');
	for (const wrapper of Array.isArray(items) ? items : []) {
		yield { ...request, json: () => valuesAt(wrapper, 'NotificationRequestItem')[0] };
	}
}

export const adyenMessage: Signed = (part) => {
	const values = ADYEN_FIELDS.map((path) => valuesAt(part.json(), path)[0] ?? '');
	return values.every(isScalar) ? [[values.join(':')]] : malformed('a signed field');
};

function malformed(what: string): Rejection {
	return reject(
		'malformed_signature',
		`The request has no usable value for ${what}`,
		'The request did not come from this provider',
	);
}
