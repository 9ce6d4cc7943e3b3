import type { KeyObject } from 'node:crypto';
import { sameSecret } from '../policy/pass.ts';
import { Problem } from '../policy/problem.ts';
import { hmac } from './algorithms.ts';
import { valuesAt, type WebhookRequest } from './request.ts';
import { reject, type Answer, type Greeting, type Rejection } from './verdict.ts';

/** Each returns nothing for a request that is an ordinary delivery. */
export interface Handshakes {
	/** Runs before the signature check. `key` throws if the credential has no secret yet. */
	unsigned?: (
		request: WebhookRequest,
		secrets: { verifyToken: string; secret: string; key: () => KeyObject },
	) => Greeting | Rejection | undefined;
	/** Runs only once the signature has passed, with the key that it passed under. */
	signed?: (request: WebhookRequest, key: KeyObject) => Greeting | undefined;
}

/** Real challenges are short. This bounds what a stranger can have parsed and echoed. */
const MAX_CHALLENGE_LENGTH = 4096;

const greet = (answer: Answer = { statusCode: 200 }): Greeting => ({ kind: 'handshake', answer });
const json = (body: object) => greet({ statusCode: 200, body });

/** The caller chose this text, so a browser must never take it for a page. */
const echo = (body: string) =>
	greet({
		statusCode: 200,
		headers: { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' },
		body,
	});

const at = (request: WebhookRequest, path: string) => valuesAt(request.json(), path)[0];
const isSmall = (request: WebhookRequest) => request.body.length <= MAX_CHALLENGE_LENGTH;

function isChallenge(value: unknown): value is string {
	return typeof value === 'string' && value !== '' && value.length <= MAX_CHALLENGE_LENGTH;
}

function isKey(value: unknown): value is string {
	return typeof value === 'string' && /^[\w+/=.-]{1,512}$/.test(value);
}

export const slack: Handshakes = {
	unsigned: (request) =>
		isSmall(request) && request.form()?.ssl_check === '1' ? greet() : undefined,
	signed: (request) =>
		at(request, 'type') === 'url_verification'
			? json({ challenge: at(request, 'challenge') })
			: undefined,
};

export const zoom: Handshakes = {
	// The answer is a signature over the caller's text, so it must never be given unchecked.
	signed(request, key) {
		const plainToken = at(request, 'payload.plainToken');
		if (at(request, 'event') !== 'endpoint.url_validation' || !isChallenge(plainToken)) return;
		return json({ plainToken, encryptedToken: hmac('sha256', key, [plainToken]).toString('hex') });
	},
};

export const discord: Handshakes = {
	signed(request) {
		const type = at(request, 'type');
		if (type === 0)
			return greet({ statusCode: 204, headers: { 'content-type': 'application/json' } });
		// Type 1 is a ping among interactions, but a real event among webhook events.
		return type === 1 && at(request, 'event') === undefined ? json({ type: 1 }) : undefined;
	},
};

export const twitch: Handshakes = {
	// The header that names the message type is not signed, so the body decides.
	signed(request) {
		const challenge = at(request, 'challenge');
		return isChallenge(challenge) ? echo(challenge) : undefined;
	},
};

export const xero: Handshakes = {
	// "Intent to receive" is a delivery with no events and no place in the sequence.
	signed: (request) =>
		at(request, 'events.0') === undefined && at(request, 'lastEventSequence') === 0
			? greet()
			: undefined,
};

export const head: Handshakes = {
	unsigned: (request) => (request.method === 'HEAD' ? greet() : undefined),
};

export const dropbox: Handshakes = {
	unsigned: ({ body, query }) =>
		!body.length && isChallenge(query.challenge) ? echo(query.challenge) : undefined,
};

export const wooCommerce: Handshakes = {
	unsigned: (request) =>
		isSmall(request) && /^webhook_id=\d+$/.test(request.body.toString()) ? greet() : undefined,
};

export const standard: Handshakes = {
	// The answer uses a key derived from the secret, so it cannot serve as a delivery's signature.
	unsigned(request, { key }) {
		const challenge = request.header('webhook-challenge');
		if (!isChallenge(challenge)) return;
		const proof = hmac('sha256', hmac('sha256', key(), ['wev-v1']), [challenge]).toString('base64');
		return greet({ statusCode: 204, headers: { 'webhook-challenge-response': `v1,${proof}` } });
	},
};

function subscribe({ body, query }: WebhookRequest, verifyToken: string) {
	const { 'hub.mode': mode, 'hub.verify_token': token, 'hub.challenge': challenge } = query;
	if (body.length || mode !== 'subscribe' || !isChallenge(challenge)) return;
	if (!verifyToken) {
		throw new Problem(
			"The credential's 'Verify Token' is empty",
			"Make up a token, and enter it both there and in the webhook settings of Meta's app dashboard",
		);
	}
	if (typeof token === 'string' && sameSecret(token.trim(), verifyToken)) return echo(challenge);
	return reject(
		'signature_mismatch',
		"The handshake's verify token is not the one in the credential",
		"The credential's 'Verify Token' differs from the one in Meta's app dashboard",
	);
}

export const meta: Handshakes = {
	unsigned: (request, { verifyToken }) => subscribe(request, verifyToken),
};

export const metaAlone: Handshakes = {
	unsigned: (request, { verifyToken, secret }) =>
		subscribe(request, verifyToken || secret) ??
		reject(
			'missing_signature',
			"The request is not Meta's handshake",
			"It is an event, which needs 'Provider' set to Meta",
		),
};

export const notion: Handshakes = {
	unsigned(request) {
		const secret = isSmall(request) && at(request, 'verification_token');
		if (!isKey(secret)) return;
		const advice =
			"Paste it into Notion's verification form first. If Notion accepts it, save it as the credential's 'Secret'.";
		return { ...greet(), offer: { secret, advice } };
	},
};

export const asana: Handshakes = {
	unsigned(request) {
		const secret = request.header('x-hook-secret');
		if (!isKey(secret)) return;
		const advice =
			"If it came while you were creating the webhook, and is the only one that did, save it as the credential's 'Secret'.";
		const answer = { statusCode: 200, headers: { 'x-hook-secret': secret } };
		return { ...greet(answer), offer: { secret, advice } };
	},
};
