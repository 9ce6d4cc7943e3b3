import { hash, randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { ourNode, sharedN8n, stockNode, until, workflow } from '../support/n8n.mjs';
import { BASE64_SECRET, FORM, TEXT_SECRET, mac, secretOf, signed } from '../support/signers.mjs';

const regular = await sharedN8n();
const queue = await sharedN8n('queue');

/** Publishes Webhook, Verify and a Respond node, which answers 202 with the item that passed. */
async function endpoint(provider, given = {}) {
	const { n8n = regular, methods, credential, webhook, between = [], settings, onError } = given;
	const path = randomUUID();
	const secret = await n8n.createCredential('webhookSigningSecret', {
		secret: secretOf(provider),
		...credential,
	});
	const nodes = [
		stockNode('Webhook', 'webhook@2.1', {
			path,
			httpMethod: methods ?? 'POST',
			multipleMethods: Boolean(methods),
			responseMode: 'responseNode',
			options: { rawBody: true },
			...webhook,
		}),
		...between,
		ourNode('Verify', 'verifyWebhookSignature', { provider }, { credentials: [secret], onError }),
		stockNode('Respond', 'respondToWebhook@1.1', { options: { responseCode: 202 } }),
	];
	const wires = methods && [
		...methods.map((_, at) => `Webhook:${at} > Verify`),
		'Verify > Respond',
	];
	const id = await n8n.publish(workflow(provider, nodes, { wires, settings }));
	const url = n8n.webhookUrl(webhook?.path ? `${nodes[0].webhookId}/${webhook.path}` : path);
	return {
		url,
		deliver: async (request) => send(await signed(provider, { url, ...request })),
		async lastRun() {
			await n8n.idle(id);
			return n8n.execution((await n8n.executions(id)).at(-1).id);
		},
	};
}

async function send({ url, method = 'POST', headers, body }) {
	const response = await fetch(url, { method, headers, body: body || undefined });
	const text = await response.text();
	const json = text && response.headers.get('content-type')?.includes('json') && JSON.parse(text);
	return { status: response.status, headers: Object.fromEntries(response.headers), text, json };
}

const AWKWARD = '{ "id":"evt_1",  "n":12345678901234567890, "note":"caf\\u00e9 \\/ 😀" }\r\n';

test.each(['stripe', 'github', 'standard-webhooks', 'twilio'])(
	'%s: what its SDK signs passes, and a changed body gets a bare 401',
	async (provider) => {
		const { url, lastRun } = await endpoint(provider);
		const body = provider === 'twilio' ? 'Body=caf%C3%A9+1&From=%2B1555' : AWKWARD;
		const request = await signed(provider, { url: `${url}?tenant=a%20b&x[y]=1`, body });
		expect(await send(request)).toMatchObject({
			status: 202,
			json: { webhook: { provider, verified: true } },
		});

		expect(await send({ ...request, body: body.replace('1', '2') })).toMatchObject({
			status: 401,
			text: '',
		});
		const run = await lastRun();
		expect(run.json('Verify', 0)).toEqual([]);
		expect(run.json('Verify', 1)).toMatchObject([{ webhook: { reason: 'signature_mismatch' } }]);
	},
);

test("a refusal reaches n8n's log with its source and path, and without the body", async () => {
	const { url } = await endpoint('github');
	await send({ url, headers: { 'x-forwarded-for': '203.0.113.9' }, body: 'private words' });
	const line = `path=${new URL(url).pathname} sourceIp=203.0.113.9`;
	await until('the log line', async () => (await regular.main.log()).includes(line));
	expect(await regular.main.log()).not.toContain('private words');
});

test('a signed URL works behind a proxy, with a path parameter and with JSON', async () => {
	const { url } = await endpoint('twilio', { webhook: { path: 'shop/:tenant' } });
	const called = `${url.replace(':tenant', 'a%20b')}?bodySHA256=${hash('sha256', AWKWARD)}`;
	const request = await signed('twilio', {
		url: called.replace(regular.url, 'https://hooks.example.com'),
		body: AWKWARD,
		headers: { 'x-forwarded-host': 'hooks.example.com', 'x-forwarded-proto': 'https' },
	});
	expect((await send({ ...request, url: called })).status).toBe(202);
	expect((await send({ ...request, url: called.replace('a%20b', 'c') })).status).toBe(401);
});

test('a signed method is told apart on a Webhook node with several', async () => {
	const { url } = await endpoint('hubspot', { methods: ['POST', 'PUT'] });
	const request = await signed('hubspot', { url, method: 'PUT' });
	expect((await send(request)).status).toBe(202);
	expect((await send({ ...request, method: 'POST' })).status).toBe(401);
});

describe.each([
	['separate', 'regular', regular],
	['combined', 'regular', regular],
	['separate', 'queue', queue],
	['combined', 'queue', queue],
])('with %s binary data in %s mode', (binaryMode, _mode, n8n) => {
	test('every kind of body is verified or clearly refused', async () => {
		const between = [stockNode('Edit', 'set@3.4', { includeOtherFields: true, options: {} })];
		const given = { n8n, between, settings: { binaryMode } };
		const { url, deliver, lastRun } = await endpoint('standard-webhooks', given);
		for (const [type, body, parsed] of [
			['application/json', AWKWARD, JSON.parse(AWKWARD)],
			['application/cloudevents+json', AWKWARD, JSON.parse(AWKWARD)],
			[FORM, 'a=caf%C3%A9+x&a=2', { a: ['café x', '2'] }],
			['text/plain', 'one\r\ntwo ', 'one\r\ntwo '],
			['application/xml', '<a>1</a>', { a: '1' }],
			['application/json', '', {}],
			['multipart/mixed; boundary=b', '--b\r\n\r\nx\r\n--b--', '--b\r\n\r\nx\r\n--b--'],
		]) {
			const { status, json } = await deliver({ body, headers: { 'content-type': type } });
			expect([type, status, json.body]).toEqual([type, 202, parsed]);
		}

		const request = await signed('standard-webhooks', { url, body: AWKWARD });
		const headers = { ...request.headers, 'content-encoding': 'gzip' };
		expect((await send({ url, headers, body: gzipSync(AWKWARD) })).status).toBe(202);

		// The signed bytes, in a file that takes the raw body's name, beside a field that is not signed.
		const form = new FormData();
		form.set('data', new Blob([AWKWARD]), 'data');
		form.set('id', 'forged');
		delete request.headers['content-type'];
		expect((await send({ ...request, body: form })).status).toBe(401);
		expect((await lastRun()).json('Verify', 1)[0].webhook.reason).toBe('unsupported_body');
	});
});

test("a body just under n8n's limit of 16 MiB passes", async () => {
	const settings = { saveDataSuccessExecution: 'none' };
	const { deliver } = await endpoint('github', { settings });
	const { status } = await deliver({
		body: JSON.stringify({ text: 'x'.repeat(16 * 2 ** 20 - 20) }),
	});
	expect(status).toBe(202);
});

test.each(['stopWorkflow', 'continueRegularOutput', 'continueErrorOutput'])(
	'with Raw Body off and %s, the caller gets 500 and the builder the remedy',
	async (onError) => {
		const { deliver, lastRun } = await endpoint('stripe', { webhook: { options: {} }, onError });
		const { status, text } = await deliver();
		expect(status).toBe(500);
		expect(text).not.toContain('Raw Body');
		const { runData } = await lastRun();
		expect(runData).not.toHaveProperty('Respond');
		expect(JSON.stringify(runData.Verify)).toContain("turn on 'Raw Body'");
	},
);

describe('handshakes', () => {
	test.each([
		[
			'slack',
			{ type: 'url_verification', challenge: 'c' },
			{ status: 200, json: { challenge: 'c' } },
		],
		[
			'zoom',
			{ event: 'endpoint.url_validation', payload: { plainToken: 'p' } },
			{ status: 200, json: { plainToken: 'p', encryptedToken: mac('p') } },
		],
		['discord', { type: 1 }, { status: 200, json: { type: 1 } }],
		['discord', { type: 0 }, { status: 204 }],
		['twitch', { challenge: 'c' }, { status: 200, text: 'c' }],
		[
			'xero',
			{ events: [], firstEventSequence: 0, lastEventSequence: 0 },
			{ status: 200, text: '' },
		],
	])('%s answers %j only when it is signed', async (provider, json, answer) => {
		const { url, lastRun } = await endpoint(provider);
		const request = await signed(provider, { url, body: JSON.stringify(json) });
		expect(await send({ ...request, body: `${request.body} ` })).toMatchObject({
			status: 401,
			text: '',
		});
		const response = await send(request);
		expect(response).toMatchObject(answer);
		expect(response.headers).not.toHaveProperty('set-cookie');
		expect((await lastRun()).runData.Verify[0].data.main.flat()).toEqual([]);
	});

	const plainText = {
		'content-type': 'text/plain; charset=utf-8',
		'x-content-type-options': 'nosniff',
	};
	const form = (body) => ({ headers: { 'content-type': FORM }, body });
	const proof = new Webhook(BASE64_SECRET).endpointVerificationResponse('c');

	test.each([
		[
			'dropbox',
			{ method: 'GET', query: '?challenge=<b>' },
			{ status: 200, text: '<b>', headers: plainText },
		],
		['trello', { method: 'HEAD' }, { status: 200 }],
		['woocommerce', form('webhook_id=12'), { status: 200 }],
		['slack', form('ssl_check=1&token=t'), { status: 200 }],
		[
			'standard-webhooks',
			{ headers: { 'webhook-challenge': 'c' } },
			{ status: 204, headers: { 'webhook-challenge-response': proof } },
		],
	])("%s's unsigned one is answered and goes no further", async (provider, request, answer) => {
		const { url, lastRun } = await endpoint(provider, { methods: ['POST', 'GET', 'HEAD'] });
		expect(await send({ ...request, url: url + (request.query ?? '') })).toMatchObject(answer);
		expect((await lastRun()).runData.Verify[0].data.main.flat()).toEqual([]);
		expect((await send({ url })).status).toBe(401);
	});

	test('Meta gets its challenge for the verify token alone, and then delivers', async () => {
		const credential = { verifyToken: 'my token\n' };
		const { url, deliver, lastRun } = await endpoint('meta', {
			methods: ['GET', 'POST'],
			credential,
		});
		const subscribe = (token) =>
			send({
				method: 'GET',
				url: `${url}?hub.mode=subscribe&hub.challenge=42&hub.verify_token=${token}`,
			});
		expect(await subscribe('my+token')).toMatchObject({
			status: 200,
			text: '42',
			headers: plainText,
		});
		expect((await subscribe(TEXT_SECRET)).status).toBe(401);
		expect(JSON.stringify((await lastRun()).runData.Verify)).not.toContain(TEXT_SECRET);
		expect((await deliver()).status).toBe(202);
	});

	test.each([
		['asana', { headers: { 'x-hook-secret': 'offer' } }, { 'x-hook-secret': 'offer' }],
		[
			'notion',
			{ headers: { 'content-type': 'application/json' }, body: '{"verification_token":"offer"}' },
			{},
		],
	])(
		"%s's secret is shown to the user and never takes effect by itself",
		async (provider, request, headers) => {
			for (const [secret, refusal] of [
				['', 500],
				[TEXT_SECRET, 401],
			]) {
				const { url, deliver, lastRun } = await endpoint(provider, { credential: { secret } });
				expect(await send({ url, ...request })).toMatchObject({ status: 200, headers });
				expect((await lastRun()).json('Verify', 1)[0].webhook.offeredSecret).toBe('offer');
				expect((await deliver({ secret: 'offer' })).status).toBe(refusal);
				expect((await deliver()).status).toBe(secret ? 202 : 500);
			}
		},
	);
});

test("a busy queue does not use up Paddle's 5 seconds", async () => {
	const { deliver, lastRun } = await endpoint('paddle', { n8n: queue });
	await Promise.all(queue.workers.map((worker) => worker.stop()));
	const sentAt = Date.now();
	const response = deliver();
	await until('the window to close', () => Date.now() > sentAt + 7000);
	await queue.workers[0].start();
	expect((await response).status).toBe(202);
	expect((await lastRun()).runData.Webhook[0].startTime).toBeGreaterThan(sentAt + 7000);
});

test("the credential's test names an empty secret", async () => {
	const status = async (secret) =>
		(await regular.testCredential('webhookSigningSecret', { secret })).status;
	expect([await status(TEXT_SECRET), await status(' ')]).toEqual(['OK', 'Error']);
});
