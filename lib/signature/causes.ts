import { PROVIDERS } from './providers.ts';
import type { WebhookRequest } from './request.ts';
import type { Scheme } from './scheme.ts';
import type { Source } from './source.ts';
import { reject, type Rejection } from './verdict.ts';

// Rejections, each with what most often lies behind it, likeliest first.

const STRANGER = 'The request did not come from this provider';

export function missing(scheme: Scheme, request: WebhookRequest): Rejection {
	const senders = Object.values(PROVIDERS)
		.filter(({ signature }) => signature.headers.length && signature.read(request)?.length)
		.map(({ name }) => name);
	return reject(
		'missing_signature',
		`The request has no signature. It belongs in ${scheme.signature.label}.`,
		...(senders.length ? [`'Provider' is wrong: the headers fit ${senders.join(', ')}`] : []),
		'No secret is set for this webhook at the provider, so it sends no signature',
		'A proxy or an earlier node removed the signature',
		STRANGER,
	);
}

export function unreadable(what: string, source: Source): Rejection {
	return reject(
		'malformed_signature',
		`No ${what} can be read from ${source.label}`,
		"'Provider' or a custom setting does not match the sender",
		'No secret is set for this webhook at the provider',
		STRANGER,
	);
}

export function mismatch(scheme: Scheme, request: WebhookRequest): Rejection {
	const causes = [
		`The credential does not hold this webhook's ${scheme.secretName}. Test and live endpoints often have different ones`,
		scheme.signsUrl &&
			"The provider calls another URL than the one n8n knows. Enter it, with any query, in 'Public URL'",
		request.header('content-encoding') &&
			'The sender signed the compressed bytes, and n8n keeps only the unpacked ones',
		"The secret was replaced and this delivery uses the old one. Keep that in 'Previous Secret'",
		'A proxy or relay rewrote the body',
		STRANGER,
	];
	return reject(
		'signature_mismatch',
		'The signature does not match the request',
		...causes.filter((cause): cause is string => Boolean(cause)),
	);
}

export const MULTIPART = reject(
	'unsupported_body',
	'The body is multipart/form-data, whose bytes n8n does not keep, so no signature can be checked',
	'The provider is set to send multipart forms. Have it send JSON or a URL-encoded form',
	STRANGER,
);
