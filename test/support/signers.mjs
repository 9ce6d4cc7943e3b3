// Each provider's side of the signature, written apart from the product's table.
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';
import { sign as signGitHub } from '@octokit/webhooks-methods';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import twilio from 'twilio';

export const TEXT_SECRET = 'whsec_not_a_real_secret';
export const BASE64_SECRET = `whsec_${Buffer.from('not a real secret either').toString('base64')}`;
export const FORM = 'application/x-www-form-urlencoded';

export const mac = (text, { key = TEXT_SECRET, digest = 'sha256', as = 'hex' } = {}) =>
	createHmac(digest, key).update(text).digest(as);

const now = () => Math.floor(Date.now() / 1000);
const ed25519 = generateKeyPairSync('ed25519');
const p256 = generateKeyPairSync('ec', { namedCurve: 'P-256' });
const der = ({ publicKey }) => publicKey.export({ format: 'der', type: 'spki' });

const SECRETS = {
	'standard-webhooks': BASE64_SECRET,
	discord: der(ed25519).subarray(-32).toString('hex'),
	sendgrid: der(p256).toString('base64'),
};

export const secretOf = (provider) => SECRETS[provider] ?? TEXT_SECRET;

const SIGNERS = {
	stripe: ({ body, secret, at }) => ({
		'stripe-signature': Stripe.webhooks.generateTestHeaderString({
			payload: body,
			secret,
			timestamp: at,
		}),
	}),
	github: async ({ body, secret }) => ({
		'x-hub-signature-256': await signGitHub(secret, body),
		'x-github-delivery': 'delivery-1',
	}),
	'standard-webhooks': ({ body, secret, at }) => ({
		'webhook-id': 'msg_1',
		'webhook-timestamp': String(at),
		'webhook-signature': new Webhook(secret).sign('msg_1', new Date(at * 1000), body),
	}),
	twilio: ({ body, secret, url }) => ({
		'content-type': url.includes('bodySHA256') ? 'application/json' : FORM,
		'x-twilio-signature': twilio.getExpectedTwilioSignature(
			secret,
			url,
			url.includes('bodySHA256') ? {} : Object.fromEntries(new URLSearchParams(body)),
		),
	}),
	discord: ({ body, at }) => ({
		'x-signature-timestamp': String(at),
		'x-signature-ed25519': sign(null, Buffer.from(at + body), ed25519.privateKey).toString('hex'),
	}),
	sendgrid: ({ body, at }) => ({
		'x-twilio-email-event-webhook-timestamp': String(at),
		'x-twilio-email-event-webhook-signature': sign(
			'sha256',
			Buffer.from(at + body),
			p256.privateKey,
		).toString('base64'),
	}),
	slack: ({ body, at }) => ({
		'x-slack-request-timestamp': String(at),
		'x-slack-signature': `v0=${mac(`v0:${at}:${body}`)}`,
	}),
	zoom: ({ body, at }) => ({
		'x-zm-request-timestamp': String(at),
		'x-zm-signature': `v0=${mac(`v0:${at}:${body}`)}`,
	}),
	paddle: ({ body, at }) => ({ 'paddle-signature': `ts=${at};h1=${mac(`${at}:${body}`)}` }),
	twitch({ body, at }) {
		const time = new Date(at * 1000).toISOString();
		return {
			'twitch-eventsub-message-id': 'msg-1',
			'twitch-eventsub-message-timestamp': time,
			'twitch-eventsub-message-signature': `sha256=${mac(`msg-1${time}${body}`)}`,
		};
	},
	hubspot: ({ method, url, body, at }) => ({
		'x-hubspot-request-timestamp': String(at * 1000),
		'x-hubspot-signature-v3': mac(method + url + body + at * 1000, { as: 'base64' }),
	}),
	square: ({ url, body }) => ({
		'x-square-hmacsha256-signature': mac(url + body, { as: 'base64' }),
	}),
	shopify: ({ body }) => ({ 'x-shopify-hmac-sha256': mac(body, { as: 'base64' }) }),
	xero: ({ body }) => ({ 'x-xero-signature': mac(body, { as: 'base64' }) }),
	line: ({ body }) => ({ 'x-line-signature': mac(body, { as: 'base64' }) }),
	woocommerce: ({ body, secret }) => ({
		'x-wc-webhook-signature': mac(body, { key: secret, as: 'base64' }),
	}),
	meta: ({ body }) => ({ 'x-hub-signature-256': `sha256=${mac(body)}` }),
	notion: ({ body, secret }) => ({ 'x-notion-signature': `sha256=${mac(body, { key: secret })}` }),
	asana: ({ body, secret }) => ({ 'x-hook-signature': mac(body, { key: secret }) }),
	telegram: ({ secret }) => ({ 'x-telegram-bot-api-secret-token': secret }),
};

/** A request as `provider` would send it. */
export async function signed(provider, given = {}) {
	const request = {
		method: 'POST',
		url: 'https://n8n.example.com/webhook/in',
		body: '{"id":"evt_1"}',
		secret: secretOf(provider),
		at: now(),
		...given,
	};
	const { method, url, body } = request;
	const headers = {
		'content-type': 'application/json',
		...(await SIGNERS[provider](request)),
		...given.headers,
	};
	return { method, url, body, headers };
}
