import { generateKeyPairSync, sign } from 'node:crypto';
import { createRequire } from 'node:module';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { PROVIDERS } from '../../lib/signature/providers.ts';
import { everySetting, ourNodes, step } from '../support/engine.mjs';
import { BASE64_SECRET, FORM, TEXT_SECRET, mac, secretOf, signed } from '../support/signers.mjs';
import { deliver, webhookItem, webhookNode } from '../support/webhook.mjs';

const now = () => Math.floor(Date.now() / 1000);
const statuses = ({ responses }) => responses.map(({ statusCode }) => statusCode);
const check = (provider, request, { options, secret = secretOf(provider), ...more } = {}) =>
	deliver(request, { provider, options }, { secret }, more);
const passes = async (...args) => (await check(...args)).valid.length === 1;

afterEach(() => vi.useRealTimers());

describe('Valid', () => {
	const awkward = '{ "id":"evt_1",  "n":12345678901234567890, "note":"caf\\u00e9 \\/ 😀" }\r\n';

	test.each([
		['stripe', 'evt_1'],
		['github', 'delivery-1'],
		['standard-webhooks', 'msg_1'],
	])('%s, signed by its SDK, is checked on the raw bytes', async (provider, deliveryId) => {
		const result = await check(provider, await signed(provider, { body: awkward }));
		expect(result.valid).toMatchObject([
			{ body: JSON.parse(awkward), webhook: { provider, verified: true, deliveryId } },
		]);
		expect(result.items('Verify')[0]).toMatchObject({
			binary: { data: { data: Buffer.from(awkward).toString('base64') } },
			pairedItem: { item: 0 },
		});
		expect([result.responses, result.hints('Verify')]).toEqual([[], []]);
	});

	test('signed JSON that is sent again as a form still yields the signed fields', async () => {
		const body = '{"id":"evt_1","note":"&id=forged&"}';
		const { valid } = await check(
			'github',
			await signed('github', { body, headers: { 'content-type': FORM } }),
		);
		expect(valid[0].body).toEqual(JSON.parse(body));
	});

	test('a 64-bit ID keeps its digits in the delivery ID, and in the body on request', async () => {
		const request = await signed('telegram', { body: '{"update_id":12345678901234567891,"n":1}' });
		const { valid } = await check('telegram', request, { options: { largeNumbersAsText: true } });
		expect(valid[0].body).toEqual({ update_id: '12345678901234567891', n: 1 });
		expect((await check('telegram', request)).valid[0].webhook.deliveryId).toBe(
			'12345678901234567891',
		);
	});

	test('a delivery ID is never one that two deliveries share', async () => {
		const idOf = async (provider, given) =>
			(await check(provider, await signed(provider, given))).valid[0].webhook.deliveryId;
		expect(
			await idOf('woocommerce', { headers: { 'x-wc-webhook-delivery-id': 'second' } }),
		).toBeUndefined();
		const headers = { 'x-shopify-event-id': 'action', 'x-shopify-webhook-id': 'delivery' };
		expect(await idOf('shopify', { headers })).toBe('delivery');
		const batch = (...ids) =>
			idOf('sendgrid', { body: JSON.stringify(ids.map((sg_event_id) => ({ sg_event_id }))) });
		expect(await batch('a')).toBe('a');
		expect(await batch('a', 'b')).toBe(await batch('a', 'b'));
		expect(await batch('a', 'b')).not.toBe(await batch('a', 'c'));
		expect(await idOf('line', { body: '{"events":[]}' })).toBe('no-events');
	});

	test('a node in between may add fields, but its changes to the body are not vouched for', async () => {
		const edit = step('Edit', ([item]) => [
			[{ ...item, json: { ...item.json, tenant: 'a', body: { id: 'other' } } }],
		]);
		const { valid } = await check('stripe', await signed('stripe'), { before: [edit] });
		expect(valid).toMatchObject([{ tenant: 'a', body: { id: 'evt_1' } }]);
	});

	test('a node in between may drop the binary data', async () => {
		const strip = step('Strip', ([{ json }]) => [[{ json }]]);
		expect(await passes('stripe', await signed('stripe'), { before: [strip] })).toBe(true);
	});
});

describe('Invalid', () => {
	test.each([
		[undefined, 'missing_signature'],
		['sha256=ab', 'signature_mismatch'],
		['sha256=', 'malformed_signature'],
		[`sha256=${'é'.repeat(64)}`, 'malformed_signature'],
	])('the signature %s tells the builder why, and the caller only 401', async (value, reason) => {
		const result = await check(
			'github',
			await signed('github', { headers: { 'x-hub-signature-256': value } }),
		);
		expect(result.invalid[0].webhook).toMatchObject({ verified: false, reason });
		expect(result.invalid[0].webhook.likelyCauses.length).toBeGreaterThan(1);
		expect(result.responses).toEqual([{ statusCode: 401, headers: {} }]);
	});

	test('the wrong provider is named, and its token is not shown', async () => {
		const { invalid } = await check(
			'stripe',
			await signed('telegram', { secret: 'another-token' }),
		);
		expect(invalid[0].webhook.likelyCauses[0]).toContain('Telegram');
		expect(JSON.stringify(invalid)).not.toContain('another-token');
	});

	test('the log has the source and the path, and no other text of the caller', async () => {
		const { Container } = createRequire(import.meta.url)('@n8n/di');
		const { Logger } = createRequire(import.meta.url)('@n8n/backend-common');
		const warn = vi.spyOn(Container.get(Logger), 'warn');
		onTestFinished(() => warn.mockRestore());
		const headers = { 'x-forwarded-for': 'private\nline, 203.0.113.9:4711, ::1%private' };
		await check('github', {
			url: 'https://n8n.example.com/webhook/in?private',
			headers,
			body: '"private"',
		});
		expect(warn.mock.calls[0][0]).toBe(
			'Refused a webhook: provider=github reason=missing_signature path=/webhook/in sourceIp=203.0.113.9, ::1',
		);
		expect(JSON.stringify(warn.mock.calls)).not.toContain('private');
	});

	test('the answer can be left to the workflow', async () => {
		const result = await check('github', { headers: {} }, { options: { answerInvalid: false } });
		expect([result.invalid.length, result.responses]).toEqual([1, []]);
	});

	test('a Webhook node that answers before the check gets a hint', async () => {
		const start = webhookNode({ responseMode: 'onReceived' });
		const { hints } = await check('github', await signed('github'), { start });
		expect(hints('Verify')).toEqual([expect.stringContaining('Using Respond to Webhook Node')]);
	});
});

describe.each(everySetting)('with the settings %j', (settings) => {
	const secretHeaders = { authorization: 'Bearer hush', cookie: 'hush', 'x-copy': TEXT_SECRET };
	const request = () =>
		signed('telegram', {
			url: `https://n8n.example.com/webhook/in?k=${TEXT_SECRET}`,
			headers: secretHeaders,
		});
	const shown = (result) => JSON.stringify([result.runData.Verify, result.responses]);

	test('only a request that passes leaves by Valid, and no output shows a secret', async () => {
		const good = await check('telegram', await request(), { settings });
		expect([good.valid.length, good.invalid.length]).toEqual([1, 0]);
		expect(shown(good)).not.toMatch(/hush|whsec/);

		const forged = await request();
		forged.headers['x-telegram-bot-api-secret-token'] = 'hush';
		const bad = await check('telegram', forged, { settings });
		expect([bad.valid.length, bad.invalid.length, statuses(bad)]).toEqual([0, 1, [401]]);
		expect(shown(bad)).not.toMatch(/hush|whsec/);

		const ping = await check('woocommerce', { headers: {}, body: 'webhook_id=1' }, { settings });
		expect([ping.valid, ping.invalid, statuses(ping)]).toEqual([[], [], [200]]);
	});

	test('a set-up fault lets nothing through, and the caller is not told that it went well', async () => {
		const { json } = webhookItem(await request());
		const unreadable = {
			getDecrypted: () => Promise.reject(new Error('Locked')),
			isCredentialUsableByNode: () => true,
		};
		for (const [fault, message] of [
			[{ secret: ' \n' }, "'Secret' is empty"],
			[{ items: [{ json }], start: webhookNode({ options: {} }) }, "'Raw Body' option is off"],
			[{ items: [{ json }] }, 'has no raw body'],
			[{ items: [{ json: { id: 1 } }] }, "no 'headers'"],
			[{ additionalData: { credentialsHelper: unreadable } }, 'Locked'],
		]) {
			const result = await check('telegram', await request(), { settings, ...fault });
			expect(result.valid).toEqual([]);
			expect(shown(result)).not.toMatch(/hush|whsec/);
			if (settings.onError === 'stopWorkflow') expect(result.error.message).toContain(message);
			else {
				const last = settings.onError === 'continueErrorOutput' ? 2 : 1;
				expect(result.json('Verify', last)[0].error).toContain(message);
				expect(statuses(result)).toEqual([500]);
			}
		}
	});
});

describe('secrets', () => {
	test.each([
		['stripe', ` ${TEXT_SECRET}\r\n`],
		['stripe', `\u200b${TEXT_SECRET}\u200e `],
		['stripe', `"${TEXT_SECRET}"`],
		['standard-webhooks', `${BASE64_SECRET}\n`],
		['standard-webhooks', `'${BASE64_SECRET}'\n`],
		['sendgrid', `-----BEGIN PUBLIC KEY-----\\n${secretOf('sendgrid')}\\n-----END PUBLIC KEY-----`],
		['standard-webhooks', BASE64_SECRET.replace('whsec_', '')],
		['standard-webhooks', `v1,${BASE64_SECRET}`],
		['discord', ` ${secretOf('discord').toUpperCase()}\n`],
		['sendgrid', `-----BEGIN PUBLIC KEY----- ${secretOf('sendgrid')} -----END PUBLIC KEY-----`],
	])('%s accepts its secret as people paste it (%#)', async (provider, secret) => {
		expect(await passes(provider, await signed(provider), { secret })).toBe(true);
	});

	test.each([12345678, '"12345678"'])(
		'the secret %j is dropped from the output',
		async (secret) => {
			const request = { headers: { 'x-note': '12345678', 'x-other': 'a' }, body: '{}' };
			const { invalid } = await check('github', request, { secret });
			expect(invalid[0].headers).toEqual({ 'x-other': 'a' });
		},
	);

	test("WooCommerce's secret has its HTML entities decoded", async () => {
		const request = await signed('woocommerce', { secret: "a&b'c" });
		expect(await passes('woocommerce', request, { secret: 'a&amp;b&#039;c' })).toBe(true);
	});

	test.each([
		['stripe', '', 'is empty'],
		['stripe', 'undefined', 'is empty'],
		['stripe', '\u200b', 'is empty'],
		['stripe', '""', 'is empty'],
		['standard-webhooks', 'whsec_', 'does not have the form'],
		['standard-webhooks', 'whpk_cHVibGljIGtleQ==', 'does not have the form'],
		['discord', 'abcd', 'does not have the form'],
		['sendgrid', 'abcd', 'does not have the form'],
	])('%s with the secret %j is a set-up error', async (provider, secret, message) => {
		const { error } = await check(provider, await signed(provider), { secret });
		expect(error.message).toContain(message);
	});

	test('the previous secret passes and is flagged, and a blank one is no key', async () => {
		const send = async (key, previousSecret) => {
			const headers = { 'x-hub-signature-256': `sha256=${mac('{}', { key })}` };
			const { valid } = await deliver(
				{ headers, body: '{}' },
				{ provider: 'github' },
				{ secret: 'new', previousSecret },
			);
			return valid.map(({ webhook }) => webhook.usedPreviousSecret);
		};
		expect(await send('old', 'old')).toEqual([true]);
		expect(await send('new', 'old')).toEqual([undefined]);
		expect(await send('', '')).toEqual([]);
		expect(await send(' ', ' ')).toEqual([]);
	});
});

describe('the time window', () => {
	test("is the provider's own, unless it is changed or turned off", async () => {
		const request = await signed('paddle', { at: now() - 100 });
		const { invalid } = await check('paddle', request);
		expect(invalid[0].webhook.message).toMatch(/1 minute, 4\d seconds before .* is 5 seconds/);
		expect(await passes('paddle', request, { options: { toleranceSeconds: ' 200 ' } })).toBe(true);
		expect(await passes('paddle', request, { options: { toleranceSeconds: 50 } })).toBe(false);
		expect(await passes('paddle', request, { options: { toleranceSeconds: 0 } })).toBe(true);
	});

	test('is judged by when the request arrived', async () => {
		vi.useFakeTimers({ toFake: ['Date'] });
		const queue = step('Queue', (items) => {
			vi.setSystemTime(Date.now() + 3_600_000);
			return [items];
		});
		expect(await passes('paddle', await signed('paddle'), { before: [queue] })).toBe(true);
	});

	test("is judged by the callback's arrival behind a Wait node", async () => {
		vi.useFakeTimers({ toFake: ['Date'] });
		const later = step('Later', (items) => {
			vi.setSystemTime(Date.now() + 3_600_000);
			return [items];
		});
		const wait = step('Wait', (items) => [items], { parameters: { resume: 'webhook' } });
		const before = [later, { ...wait, type: 'n8n-nodes-base.wait' }];
		const request = await signed('paddle', { at: now() + 3600 });
		expect(await passes('paddle', request, { before })).toBe(true);
	});
});

describe('a signed URL', () => {
	const base = 'https://n8n.example.com/webhook/in';

	test.each([
		'?a=x%20y&b=%2B1',
		'?a=x+y%7E',
		'?a=it%27s',
		'?to=a@b.example&at=10:30',
		'?a=1&a=2',
		'?é=☕',
	])('may have the query %s', async (query) => {
		const url = base + (query.includes('☕') ? encodeURI(query) : query);
		const request = await signed('twilio', { url, body: 'Body=hi' });
		expect(await passes('twilio', request)).toBe(true);
		expect(await passes('twilio', { ...request, url: `${url}&more=1` })).toBe(false);
	});

	test("'Public URL' gives the host, the path and the spelling, but not the values", async () => {
		const publicUrl = 'https://hooks.example.com/sms?z=%41&1=b&flag';
		const request = await signed('square', { url: publicUrl });
		const receive = (query) =>
			passes(
				'square',
				{ ...request, url: base + query },
				{ options: { publicUrl: ` ${publicUrl}\n` } },
			);
		expect(await receive('?z=A&1=b&flag')).toBe(true);
		expect(await receive('?z=B&1=b&flag')).toBe(false);
		expect(await receive('')).toBe(false);
	});

	test("'Public URL' may be the host alone, and must be a URL", async () => {
		const request = {
			...(await signed('square', { url: 'https://hooks.example.com/webhook/in' })),
			url: base,
		};
		expect(
			await passes('square', request, { options: { publicUrl: 'https://hooks.example.com/' } }),
		).toBe(true);
		const { error } = await check('square', request, {
			options: { publicUrl: 'hooks.example.com' },
		});
		expect(error.message).toContain("'Public URL' is not a web address");
	});

	test('forwarded headers count only while n8n has no public name of its own', async () => {
		const headers = { 'x-forwarded-host': 'other.example.com', 'x-forwarded-proto': 'https' };
		const request = await signed('square', {
			url: 'https://other.example.com/webhook/in',
			headers,
		});
		expect(await passes('square', { ...request, url: 'http://localhost:5678/webhook/in' })).toBe(
			true,
		);
		expect(await passes('square', { ...request, url: base })).toBe(false);
	});

	test('the signed method is the one by which the request came', async () => {
		const request = await signed('hubspot', { method: 'PUT' });
		const by = (output) => ({
			start: webhookNode({ httpMethod: ['POST', 'PUT'] }, output),
			wires: ['Start > Verify', 'Start:1 > Verify'],
		});
		expect(await passes('hubspot', request, by(1))).toBe(true);
		expect(await passes('hubspot', request, by(0))).toBe(false);
	});
});

describe('Custom', () => {
	const body = '{"meta":{"id":7,"sent":"2026-09-21T14:13:18Z"}}';
	const at = Date.parse('2026-09-21T14:13:18Z');
	const url = 'https://n8n.example.com/webhook/in?a=1';
	const ed25519 = generateKeyPairSync('ed25519');
	const custom = (parameters, headers, secret = TEXT_SECRET, text = body) => {
		vi.useFakeTimers({ toFake: ['Date'], now: at });
		const all = { provider: 'custom', signatureHeader: ' X-Sig ', ...parameters };
		return deliver({ url, headers, body: text }, all, { secret });
	};

	test.each([
		['the defaults', {}, { 'x-sig': mac(body).toUpperCase() }],
		[
			'a timestamp beside the signature',
			{
				signaturePrefix: 's=',
				signedText: '{timestamp}.{body}',
				timestampSource: 'signatureHeader',
				timestampName: 't',
				timestampUnit: 'milliseconds',
			},
			{ 'x-sig': `t=${at}, s=${mac(`${at}.${body}`)}` },
		],
		[
			'a template over everything',
			{
				algorithm: 'hmacSha512',
				keyEncoding: 'hex',
				signatureEncoding: 'base64url',
				signedText: '{method}\\n{url}\\n{header:X-Nonce}\\n{timestamp}{body}',
				timestampSource: 'header',
				timestampName: 'X-Time',
			},
			{
				'x-nonce': '{body}',
				'x-time': String(at / 1000),
				'x-sig': mac(`POST\n${url}\n{body}\n${at / 1000}${body}`, {
					key: Buffer.from('abcd', 'hex'),
					digest: 'sha512',
					as: 'base64url',
				}),
			},
			'abcd',
		],
		[
			'a PEM public key and a time in the body',
			{
				algorithm: 'ed25519',
				timestampSource: 'body',
				timestampName: '{{ $json.body.meta.sent }}',
				timestampUnit: 'iso',
			},
			{ 'x-sig': sign(null, Buffer.from(body), ed25519.privateKey).toString('hex') },
			ed25519.publicKey.export({ format: 'pem', type: 'spki' }),
		],
	])('%s', async (_name, parameters, headers, secret) => {
		const withId = { ...parameters, deliveryIdSource: 'body', deliveryIdName: 'meta.id' };
		const { valid, hints } = await custom(withId, headers, secret);
		expect(valid[0].webhook.deliveryId).toBe('7');
		expect(valid[0].headers).not.toHaveProperty('x-sig');
		expect(hints('Verify')).toEqual([]);
		expect((await custom(parameters, headers, secret, `${body} `)).valid).toEqual([]);
	});

	test.each([
		['header', ' X-DELIVERY: '],
		['header', 'headers.X-Delivery'],
		['header', "{{ $json.headers['x-delivery'] }}"],
		['body', 'events[0].id'],
		['body', '$json.body["events"][0].id'],
	])('a delivery ID in the %s is found under %j', async (deliveryIdSource, deliveryIdName) => {
		const text = '{"events":[{"id":7}]}';
		const headers = { 'x-sig': mac(text), 'x-delivery': '7' };
		const { valid } = await custom(
			{ deliveryIdSource, deliveryIdName },
			headers,
			TEXT_SECRET,
			text,
		);
		expect(valid[0].webhook.deliveryId).toBe('7');
	});

	test.each([
		[{ deliveryIdSource: 'body', deliveryIdName: '={{ $json.body.meta.id }}' }, 'not a value'],
		[{ signedText: '{{ body }}' }, 'single braces'],
		[{ signedText: '${body}' }, 'single braces'],
	])('%j gets a hint', async (parameters, hint) => {
		const { hints } = await custom(parameters, { 'x-sig': mac(body) });
		expect(hints('Verify')).toEqual([expect.stringContaining(hint)]);
	});

	test('a shared token', async () => {
		const send = (value) =>
			custom({ algorithm: 'token', signaturePrefix: 'Bearer ' }, { 'x-sig': value });
		expect((await send(`Bearer ${TEXT_SECRET}`)).valid).toHaveLength(1);
		expect((await send(`Bearer ${TEXT_SECRET}x`)).valid).toEqual([]);
	});

	test.each([
		[{ signatureHeader: 'X-Sig: abc' }, "'Signature Header' is not a header's name"],
		[{ signedText: 'body' }, 'no placeholder'],
		[{ signedText: '{payload}' }, 'unknown placeholder {payload}'],
		[{ signedText: '{timestamp}{body}' }, "'Timestamp Source' is None"],
		[{ deliveryIdSource: 'body', deliveryIdName: 'id, type' }, 'holds several names'],
		[{ timestampSource: 'body' }, "'Timestamp Name' is empty"],
	])('%j is a set-up error', async (parameters, message) => {
		expect((await custom(parameters, {})).error.message).toContain(message);
	});

	test('a body or a time that is not signed gets a hint', async () => {
		const { hints } = await custom(
			{ signedText: '{url}', timestampSource: 'header', timestampName: 't' },
			{},
		);
		expect(hints('Verify').join()).toMatch(/no \{body\}.*no \{timestamp\}/);
	});
});

test('the editor says where the payload or the time is not covered', () => {
	const { properties } = ourNodes.verifyWebhookSignature.description;
	const noticeFor = (provider) =>
		properties.find(
			(p) => p.name === 'coverageNotice' && p.displayOptions.show.provider.includes(provider),
		)?.displayName;
	expect(noticeFor('mailgun')).toContain('none of the event');
	expect(noticeFor('github')).toContain('The time is not signed');
	expect(noticeFor('stripe')).toBeUndefined();
	expect(properties[0].options.map(({ value }) => value)).toEqual([
		...Object.keys(PROVIDERS),
		'custom',
	]);
});
