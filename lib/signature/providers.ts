import * as handshakes from './handshakes.ts';
import * as messages from './messages.ts';
import { valuesAt } from './request.ts';
import { scheme, type Scheme } from './scheme.ts';
import { entries, field, header, numberedHeaders, type Source } from './source.ts';
import { template } from './template.ts';
import { timestamp } from './timestamp.ts';

/** For senders that name no window and retry for hours, perhaps under the first signature. */
const TWO_DAYS = 2 * 24 * 60 * 60;

function standardWebhooks(name: string, prefix: string, differences: Partial<Scheme> = {}) {
	const names = (part: string) => [`${prefix}-${part}`, `webhook-${part}`] as const;
	return scheme(name, 'signing secret', entries('v1,', ...names('signature')), {
		key: 'whsec',
		encoding: 'base64',
		signed: template('{id}.{timestamp}.{body}'),
		timestamp: timestamp(header(...names('timestamp'))),
		id: header(...names('id')),
		...differences,
	});
}

const token = (name: string, headerName: string, differences: Partial<Scheme>) =>
	scheme(name, 'secret token', header(headerName), {
		algorithm: 'token',
		key: 'headerText',
		coversOnly: 'nothing: the secret itself is sent with each request',
		...differences,
	});

const lineEvents = field('events.*.webhookEventId');

/** LINE checks a URL with a delivery that has no events, which must get through a Claim too. */
const lineId: Source = {
	...lineEvents,
	read: (request) =>
		valuesAt(request.json(), 'events.*').length ? lineEvents.read(request) : ['no-events'],
};

const adyenItem = (name: string) => `notificationItems.*.NotificationRequestItem.${name}`;

/** By the `provider` value that saved workflows hold. Unless stated: HMAC-SHA256 of the body, in hex. */
export const PROVIDERS: Record<string, Scheme> = {
	adyen: scheme('Adyen', 'HMAC key', field('additionalData.hmacSignature'), {
		key: 'hex',
		encoding: 'base64',
		parts: messages.adyenParts,
		signed: messages.adyenMessage,
		coversOnly: "each item's references, merchant account, amount, event code and success",
		id: field(adyenItem('pspReference'), adyenItem('eventCode'), adyenItem('success')),
	}),
	airtable: scheme('Airtable', 'MAC secret', entries('hmac-sha256=', 'x-airtable-content-mac'), {
		key: 'base64',
	}),
	asana: scheme('Asana', 'hook secret', header('x-hook-signature'), {
		handshakes: handshakes.asana,
	}),
	bitbucket: scheme('Bitbucket Cloud', 'webhook secret', entries('sha256=', 'x-hub-signature')),
	calcom: scheme('Cal.com', 'webhook secret', header('x-cal-signature-256')),
	calendly: scheme('Calendly', 'signing key', entries('v1=', 'calendly-webhook-signature'), {
		signed: template('{timestamp}.{body}'),
		timestamp: timestamp(entries('t=', 'calendly-webhook-signature'), 180),
	}),
	clerk: standardWebhooks('Clerk', 'svix'),
	'coinbase-commerce': scheme(
		'Coinbase Commerce',
		'shared secret',
		header('x-cc-webhook-signature'),
		{
			id: field('event.id'),
		},
	),
	discord: scheme('Discord', 'public key', header('x-signature-ed25519'), {
		algorithm: 'ed25519',
		key: 'hex',
		signed: template('{timestamp}{body}'),
		timestamp: timestamp(header('x-signature-timestamp')),
		id: field('id'),
		handshakes: handshakes.discord,
	}),
	docusign: scheme('Docusign Connect', 'HMAC key', numberedHeaders('x-docusign-signature-'), {
		encoding: 'base64',
	}),
	dropbox: scheme('Dropbox', 'app secret', header('x-dropbox-signature'), {
		handshakes: handshakes.dropbox,
	}),
	elevenlabs: scheme('ElevenLabs', 'webhook secret', entries('v0=', 'elevenlabs-signature'), {
		signed: template('{timestamp}.{body}'),
		timestamp: timestamp(entries('t=', 'elevenlabs-signature'), 1800),
	}),
	github: scheme('GitHub', 'webhook secret', entries('sha256=', 'x-hub-signature-256'), {
		id: header('x-github-delivery'),
	}),
	'gitlab-token': token('GitLab (Secret Token)', 'x-gitlab-token', {
		id: header('idempotency-key'),
	}),
	'gitlab-signing': standardWebhooks('GitLab (Signing Token)', 'webhook', {
		secretName: 'signing token',
	}),
	hubspot: scheme('HubSpot', 'client secret', header('x-hubspot-signature-v3'), {
		encoding: 'base64',
		signed: messages.hubspotMessage,
		signsUrl: true,
		timestamp: timestamp(header('x-hubspot-request-timestamp'), 300, 'milliseconds'),
	}),
	intercom: scheme('Intercom', 'client secret', entries('sha1=', 'x-hub-signature'), {
		algorithm: 'hmacSha1',
		id: field('id'),
		handshakes: handshakes.head,
	}),
	jira: scheme('Jira Cloud', 'webhook secret', entries('sha256=', 'x-hub-signature'), {
		id: header('x-atlassian-webhook-identifier'),
	}),
	lemonsqueezy: scheme('Lemon Squeezy', 'signing secret', header('x-signature')),
	line: scheme('LINE', 'channel secret', header('x-line-signature'), {
		encoding: 'base64',
		id: lineId,
	}),
	linear: scheme('Linear', 'signing secret', header('linear-signature'), {
		timestamp: timestamp(field('webhookTimestamp'), 60, 'milliseconds'),
		id: header('linear-delivery'),
	}),
	mailgun: scheme(
		'Mailgun',
		'webhook signing key',
		field('signature.signature', 'signature.parent-signature'),
		{
			signed: messages.mailgunMessage,
			coversOnly: 'a timestamp and a token, and none of the event',
			timestamp: timestamp(field('signature.timestamp'), TWO_DAYS),
			id: field('signature.token'),
		},
	),
	mercadopago: scheme('Mercado Pago', 'secret signature', entries('v1=', 'x-signature'), {
		signed: messages.mercadoPagoMessage,
		coversOnly: "'data.id' in the query, the request ID and a timestamp, and none of the body",
		timestamp: timestamp(entries('ts=', 'x-signature'), 0, 'secondsOrMilliseconds'),
	}),
	meta: scheme(
		'Meta (WhatsApp, Messenger, Instagram)',
		'app secret',
		entries('sha256=', 'x-hub-signature-256'),
		{
			handshakes: handshakes.meta,
		},
	),
	'meta-handshake': scheme('Meta (Handshake Only)', 'verify token', header('x-hub-signature-256'), {
		coversOnly: 'nothing: this choice answers the handshake and accepts no events',
		handshakes: handshakes.metaAlone,
	}),
	teams: scheme('Microsoft Teams', 'security token', entries('HMAC ', 'authorization'), {
		key: 'base64',
		encoding: 'base64',
		id: field('id'),
	}),
	mux: scheme('Mux', 'signing secret', entries('v1=', 'mux-signature'), {
		signed: template('{timestamp}.{body}'),
		timestamp: timestamp(entries('t=', 'mux-signature')),
		id: field('id'),
	}),
	notion: scheme('Notion', 'verification token', entries('sha256=', 'x-notion-signature'), {
		id: field('id'),
		handshakes: handshakes.notion,
	}),
	openai: standardWebhooks('OpenAI', 'webhook', { key: 'whsecElseText' }),
	paddle: scheme('Paddle Billing', 'secret key', entries('h1=', 'paddle-signature'), {
		signed: template('{timestamp}:{body}'),
		timestamp: timestamp(entries('ts=', 'paddle-signature'), 5),
		id: field('event_id'),
	}),
	pagerduty: scheme('PagerDuty', 'webhook secret', entries('v1=', 'x-pagerduty-signature'), {
		id: header('x-webhook-id'),
	}),
	paystack: scheme('Paystack', 'secret key', header('x-paystack-signature'), {
		algorithm: 'hmacSha512',
	}),
	polar: standardWebhooks('Polar', 'webhook', { key: 'whsecAndText' }),
	quickbooks: scheme('QuickBooks', 'verifier token', header('intuit-signature'), {
		encoding: 'base64',
		id: field('*.id'),
	}),
	razorpay: scheme('Razorpay', 'webhook secret', header('x-razorpay-signature'), {
		id: header('x-razorpay-event-id'),
	}),
	replicate: standardWebhooks('Replicate', 'webhook'),
	resend: standardWebhooks('Resend', 'svix'),
	sendgrid: scheme(
		'SendGrid',
		'verification key',
		header('x-twilio-email-event-webhook-signature'),
		{
			algorithm: 'ecdsaSha256',
			key: 'base64',
			encoding: 'base64',
			signed: template('{timestamp}{body}'),
			timestamp: timestamp(header('x-twilio-email-event-webhook-timestamp'), TWO_DAYS),
			id: field('*.sg_event_id'),
		},
	),
	sentry: scheme('Sentry', 'client secret', header('sentry-hook-signature'), {
		id: header('request-id'),
	}),
	shopify: scheme(
		'Shopify',
		'client secret',
		header('x-shopify-hmac-sha256', 'shopify-hmac-sha256'),
		{
			encoding: 'base64',
			// Not the event ID, which all deliveries from one action of the merchant share.
			id: header('x-shopify-webhook-id', 'shopify-webhook-id'),
		},
	),
	slack: scheme('Slack', 'signing secret', entries('v0=', 'x-slack-signature'), {
		signed: template('v0:{timestamp}:{body}'),
		timestamp: timestamp(header('x-slack-request-timestamp')),
		id: field('event_id'),
		handshakes: handshakes.slack,
	}),
	square: scheme('Square', 'signature key', header('x-square-hmacsha256-signature'), {
		encoding: 'base64',
		signed: template('{url}{body}'),
		signsUrl: true,
		id: field('event_id'),
	}),
	'standard-webhooks': standardWebhooks('Standard Webhooks', 'webhook', {
		handshakes: handshakes.standard,
	}),
	stripe: scheme('Stripe', 'endpoint signing secret', entries('v1=', 'stripe-signature'), {
		signed: template('{timestamp}.{body}'),
		timestamp: timestamp(entries('t=', 'stripe-signature')),
		id: field('id'),
	}),
	supabase: standardWebhooks('Supabase Auth Hooks', 'webhook', { secretName: 'hook secret' }),
	svix: standardWebhooks('Svix', 'svix', { handshakes: handshakes.standard }),
	tally: scheme('Tally', 'signing secret', header('tally-signature'), {
		encoding: 'base64',
		id: field('eventId'),
	}),
	telegram: token('Telegram', 'x-telegram-bot-api-secret-token', { id: field('update_id') }),
	trello: scheme('Trello', 'application secret', header('x-trello-webhook'), {
		algorithm: 'hmacSha1',
		encoding: 'base64',
		signed: template('{body}{url}'),
		signsUrl: true,
		id: field('action.id'),
		handshakes: handshakes.head,
	}),
	twilio: scheme('Twilio', 'auth token or shared key', header('x-twilio-signature'), {
		algorithm: 'hmacSha1',
		chooseAlgorithm: messages.twilioAlgorithm,
		encoding: 'base64',
		signed: messages.twilioMessage,
		signsUrl: true,
		id: header('i-twilio-idempotency-token'),
	}),
	twitch: scheme(
		'Twitch EventSub',
		'subscription secret',
		entries('sha256=', 'twitch-eventsub-message-signature'),
		{
			signed: template('{id}{timestamp}{body}'),
			timestamp: timestamp(header('twitch-eventsub-message-timestamp'), 600, 'iso'),
			id: header('twitch-eventsub-message-id'),
			handshakes: handshakes.twitch,
		},
	),
	typeform: scheme('Typeform', 'webhook secret', entries('sha256=', 'typeform-signature'), {
		encoding: 'base64',
		id: field('event_id'),
	}),
	vercel: scheme('Vercel', 'webhook secret', header('x-vercel-signature'), {
		algorithm: 'hmacSha1',
		id: field('id'),
	}),
	// Its delivery ID is a hash of the current second, which two orders can share.
	woocommerce: scheme('WooCommerce', 'webhook secret', header('x-wc-webhook-signature'), {
		key: 'htmlText',
		encoding: 'base64',
		handshakes: handshakes.wooCommerce,
	}),
	xero: scheme('Xero', 'webhook key', header('x-xero-signature'), {
		encoding: 'base64',
		handshakes: handshakes.xero,
	}),
	zendesk: scheme('Zendesk', 'signing secret', header('x-zendesk-webhook-signature'), {
		encoding: 'base64',
		signed: template('{timestamp}{body}'),
		timestamp: timestamp(header('x-zendesk-webhook-signature-timestamp'), 300, 'iso'),
		id: header('x-zendesk-webhook-invocation-id'),
	}),
	zoom: scheme('Zoom', 'secret token', entries('v0=', 'x-zm-signature'), {
		signed: template('v0:{timestamp}:{body}'),
		timestamp: timestamp(header('x-zm-request-timestamp')),
		handshakes: handshakes.zoom,
	}),
};
