import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PROVIDERS } from '../../lib/signature/providers.ts';
import { openRequest } from '../../lib/signature/request.ts';
import { span } from '../../lib/policy/wording.ts';
import { verify } from '../../lib/signature/verify.ts';
import { BASE64_SECRET, TEXT_SECRET, mac, secretOf, signed } from '../support/signers.mjs';

const seed = 20270105;
const at = 1_790_000_000;

function judge(
	provider,
	{ method = 'POST', url = 'https://a.example/', headers = {}, query = {}, body = '' },
	secrets,
) {
	const request = openRequest({
		method,
		headers,
		query,
		body: Buffer.from(body),
		urls: () => [url],
	});
	// With the window off, only the signature can catch a changed timestamp.
	const window = { arrivedAt: at * 1000, toleranceSeconds: 0 };
	return verify(PROVIDERS[provider], request, secrets ?? { secret: secretOf(provider) }, window);
}

const edits = fc.record({
	position: fc.nat(),
	byte: fc.integer({ min: 1, max: 255 }),
	kind: fc.constantFrom('flip', 'insert', 'delete'),
});

function edit(text, { position, byte, kind }) {
	const bytes = [...Buffer.from(text)];
	const index = position % bytes.length;
	if (kind === 'flip') bytes[index] ^= byte;
	else if (kind === 'insert') bytes.splice(position % (bytes.length + 1), 0, byte);
	else bytes.splice(index, 1);
	return Buffer.from(bytes);
}

describe.each([
	['stripe', []],
	['github', []],
	['standard-webhooks', ['webhook-id', 'webhook-timestamp']],
	['slack', ['x-slack-request-timestamp']],
	['discord', ['x-signature-timestamp']],
	['sendgrid', ['x-twilio-email-event-webhook-timestamp']],
	['twitch', ['twitch-eventsub-message-id', 'twitch-eventsub-message-timestamp']],
	['hubspot', ['x-hubspot-request-timestamp', 'url', 'method']],
	['square', ['url']],
])('%s', (provider, signedParts) => {
	test('no change to a signed byte passes', async () => {
		const bodies = fc.string({ unit: 'grapheme', minLength: 1 });
		const parts = fc.constantFrom('body', ...signedParts);
		const property = fc.asyncProperty(bodies, parts, edits, async (body, part, change) => {
			const request = await signed(provider, { body, at });
			expect(judge(provider, request).kind).toBe('valid');
			const holder = part in request ? request : request.headers;
			const changed = edit(holder[part], change);
			// HTTP drops the white space around a header, so that is no change.
			fc.pre(part === 'body' || changed.toString('latin1').trim() !== holder[part]);
			holder[part] = part === 'body' ? changed : changed.toString('latin1');
			expect(judge(provider, request).kind).toBe('invalid');
		});
		await fc.assert(property, { seed, numRuns: 150 });
	});
});

test('no change to a Twilio form field passes', async () => {
	const values = fc.string({ unit: 'grapheme', minLength: 1 });
	const property = fc.asyncProperty(values, edits, async (value, change) => {
		const form = (Body) => new URLSearchParams({ From: '+1555', Body }).toString();
		const request = await signed('twilio', { body: form(value) });
		expect(judge('twilio', request).kind).toBe('valid');
		const body = form(edit(value, change).toString());
		fc.pre(body !== request.body);
		expect(judge('twilio', { ...request, body }).kind).toBe('invalid');
	});
	await fc.assert(property, { seed });
});

function usableSecret(provider) {
	const byFormat = {
		hex: 'abcd',
		base64: 'abcd',
		whsec: BASE64_SECRET,
		whsecElseText: BASE64_SECRET,
	};
	const secret = secretOf(provider);
	return secret === TEXT_SECRET ? (byFormat[PROVIDERS[provider].key] ?? secret) : secret;
}

test.each(Object.keys(PROVIDERS))('%s: no header, query or body throws or passes', (provider) => {
	const { signature, timestamp, id } = PROVIDERS[provider];
	const fragments = fc.oneof(
		fc.constantFrom(
			't=',
			'ts=',
			'v0=',
			'v1=',
			'v1,',
			'h1=',
			'sha1=',
			'sha256=',
			'hmac-sha256=',
			'HMAC ',
		),
		fc.constantFrom(
			',',
			';',
			' ',
			'\0',
			'\ud800',
			'é'.repeat(64),
			'9'.repeat(30),
			String(at),
			'2026-09-21T14:13:18Z',
		),
		fc.constantFrom('ab'.repeat(32), 'ab'.repeat(64), `${'A'.repeat(43)}=`),
		fc.string({ unit: 'binary' }),
	);
	const text = fc.array(fragments, { maxLength: 6 }).map((parts) => parts.join(''));
	const value = fc.oneof({ arbitrary: text, weight: 5 }, { arbitrary: fc.jsonValue(), weight: 1 });
	const some = (...names) => fc.record(Object.fromEntries(names.map((name) => [name, value])));
	const names = [signature, timestamp?.from, id].flatMap(
		(source) => source?.headers.slice(0, 2) ?? [],
	);
	const body = fc.oneof(
		text,
		fc.json(),
		fc
			.record({
				webhookTimestamp: value,
				signature: some('signature', 'timestamp', 'token'),
				notificationItems: fc.array(
					fc.record({
						NotificationRequestItem: fc.record({
							additionalData: some('hmacSignature'),
							amount: some('value'),
						}),
					}),
					{ maxLength: 2 },
				),
			})
			.map((json) => JSON.stringify(json)),
	);
	const requests = fc.record({
		headers: some(...names, 'content-type'),
		query: some('data.id'),
		body,
	});
	const property = fc.property(requests, (request) => {
		expect(judge(provider, request, { secret: usableSecret(provider) }).kind).toBe('invalid');
	});
	return fc.assert(property, { seed, numRuns: 100 });
});

test('a header with thousands of signatures is refused before the body is read', async () => {
	const { headers } = await signed('stripe', { at });
	headers['stripe-signature'] += `,v1=${'ab'.repeat(32)}`.repeat(5000);
	const request = openRequest({ method: 'POST', headers, query: {} });
	Object.defineProperty(request, 'body', { get: () => expect.fail('The body was read') });
	expect(
		verify(PROVIDERS.stripe, request, { secret: TEXT_SECRET }, { arrivedAt: 0 }),
	).toMatchObject({
		reason: 'malformed_signature',
		message: 'The request has more than 100 signatures',
	});
});

test('the right signature among 100 passes', async () => {
	const request = await signed('stripe', { at });
	request.headers['stripe-signature'] =
		`v1=${'ab'.repeat(32)},`.repeat(99) + request.headers['stripe-signature'];
	expect(judge('stripe', request).kind).toBe('valid');
});

test.each(['stripe', 'discord', 'sendgrid'])(
	'%s: the last byte of 16 MiB counts',
	async (provider) => {
		const request = await signed(provider, { body: 'x'.repeat(16 * 1024 * 1024), at });
		expect(judge(provider, request).kind).toBe('valid');
		expect(judge(provider, { ...request, body: `${request.body.slice(1)}y` }).kind).toBe('invalid');
	},
);

describe('a value that the signature does not cover cannot stand in for one that it does', () => {
	test('Twilio: a body added to a signed URL', async () => {
		const request = await signed('twilio', {
			body: '',
			headers: { 'content-type': 'application/json' },
		});
		expect(judge('twilio', request).kind).toBe('valid');
		expect(judge('twilio', { ...request, body: '{"Body":"forged"}' }).kind).toBe('invalid');
	});

	test('Mercado Pago: a second data.id, or one that swallows the request ID', () => {
		const over = (text) => ({ 'x-signature': `ts=${at},v1=${mac(`${text}ts:${at};`)}` });
		const send = (headers, id) => judge('mercadopago', { headers, query: { 'data.id': id } }).kind;
		expect(send(over('id:1;'), '1')).toBe('valid');
		expect(send(over(''), ['1', '2'])).toBe('invalid');
		expect(send(over('id:1;request-id:r;'), '1;request-id:r')).toBe('invalid');
	});

	test('Adyen: no items, an unsigned item, or a list in place of an amount', () => {
		const hmacSignature = mac('p:::::::', { key: Buffer.from('abcd', 'hex'), as: 'base64' });
		const good = { pspReference: 'p', additionalData: { hmacSignature } };
		const send = (...items) => {
			const notificationItems = items.map((NotificationRequestItem) => ({
				NotificationRequestItem,
			}));
			return judge('adyen', { body: JSON.stringify({ notificationItems }) }, { secret: 'abcd' })
				.kind;
		};
		expect(send(good)).toBe('valid');
		expect(send()).toBe('invalid');
		expect(send(good, { pspReference: 'q' })).toBe('invalid');
		expect(send({ ...good, amount: { value: [] } })).toBe('invalid');
	});

	test('Twitch: a challenge labelled as a notification', async () => {
		const headers = { 'twitch-eventsub-message-type': 'notification' };
		const request = await signed('twitch', { body: '{"challenge":"c"}', headers });
		expect(judge('twitch', request).kind).toBe('handshake');
	});
});

test('a Discord webhook event is not taken for a ping, although both have type 1', async () => {
	const request = await signed('discord', {
		body: '{"type":1,"event":{"type":"APPLICATION_AUTHORIZED"}}',
	});
	expect(judge('discord', request).kind).toBe('valid');
});

test('a Twilio form with over 1,000 fields is refused', async () => {
	const form = (length) => Array.from({ length }, (_, n) => `f${n}=1`).join('&');
	expect(judge('twilio', await signed('twilio', { body: form(1000) })).kind).toBe('valid');
	expect(judge('twilio', await signed('twilio', { body: form(1001) })).reason).toBe(
		'unsupported_body',
	);
});

test('the manual lists every provider with its time window', () => {
	const rows = readFileSync(new URL('../../docs/providers.md', import.meta.url), 'utf8')
		.split('\n')
		.map((line) => line.split('|').map((cell) => cell.trim()));
	for (const [id, { name, timestamp }] of Object.entries(PROVIDERS)) {
		const window = timestamp?.toleranceSeconds
			? span(timestamp.toleranceSeconds)
			: timestamp
				? 'off'
				: 'none';
		const row = rows.find((cells) => cells[2] === `\`${id}\``);
		expect([row?.[1], row?.[5]]).toEqual([name, window]);
	}
});
