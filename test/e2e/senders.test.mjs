import { createHmac, randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { createStore, newSecret, sharedN8n, startVendor } from '../support/n8n.mjs';

const n8n = await sharedN8n();
const [store, secret] = [await createStore(n8n), newSecret()];
// This vendor charges every request, so it hides no repeat.
const vendor = await startVendor({ honoursKeys: false });
const signing = await n8n.createCredential('webhookSigningSecret', { secret });
const flow = await n8n.publishExample('orders', {
	credentials: [store.credential, signing],
	vendorUrl: vendor.url,
});

/** Signs bytes, since Standard Webhooks' own library takes only UTF-8 text. */
async function send(body, headers = {}) {
	const [id, timestamp] = [randomUUID(), Math.floor(Date.now() / 1000)];
	const signature = createHmac('sha256', Buffer.from(secret.replace('whsec_', ''), 'base64'))
		.update(`${id}.${timestamp}.`)
		.update(body)
		.digest('base64');
	const response = await fetch(n8n.webhookUrl('orders'), {
		method: 'POST',
		headers: {
			'content-type': 'application/json',
			'webhook-id': id,
			'webhook-timestamp': timestamp,
			'webhook-signature': `v1,${signature}`,
			...headers,
		},
		body: headers['content-encoding'] ? gzipSync(body) : body,
	});
	return { status: response.status, body: await response.text() };
}

/** What the deliveries of `work` led to, once their executions have ended. */
async function outcomeOf(work) {
	const lettersNow = () => store.sql('SELECT * FROM reliability_letters ORDER BY id');
	const charges = vendor.requests.length;
	const failures = (await n8n.executions(flow, 'error')).length;
	const letters = charges > 0 ? (await lettersNow()).length : 0;
	const answers = await work();
	await n8n.idle(flow);
	const failed = (await n8n.executions(flow, 'error')).slice(failures);
	return {
		answers,
		charges: vendor.requests.slice(charges).map((request) => request.body),
		letters: (await lettersNow()).slice(letters),
		errors: await Promise.all(
			failed.map(async ({ id }) => (await n8n.execution(id)).error.message),
		),
	};
}

const escaped = (json) =>
	json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const typed = (type) => ({ 'content-type': type });

/** The body and headers of one order, as each kind of sender writes it. */
function spellingsOf({ id, amount }) {
	const json = JSON.stringify({ id, amount });
	return {
		'raw UTF-8': [json],
		'\\u escapes': [escaped(json)],
		'\\u escapes in capitals': [
			escaped(json).replace(/(?<=\\u)\w{4}/g, (hex) => hex.toUpperCase()),
		],
		'an escaped property name': [json.replace('"id"', '"\\u0069d"')],
		'escaped slashes': [json.replaceAll('/', '\\/')],
		'decomposed letters': [json.normalize('NFD')],
		'LF and indents': [`${JSON.stringify({ id, amount }, null, 2)}\n`],
		'CR alone': [JSON.stringify({ id, amount }, null, 1).replaceAll('\n', '\r')],
		'CRLF and tabs': [`${JSON.stringify({ id, amount }, null, '\t')}\n`.replaceAll('\n', '\r\n')],
		'spaces between tokens': [` { "id" : ${JSON.stringify(id)} , "amount" : ${amount} } `],
		'spaces around the ID': [JSON.stringify({ id: `\u00a0${id} \r\n`, amount })],
		'another property order': [JSON.stringify({ amount, id })],
		'numbers as text': [JSON.stringify({ id: String(id), amount: String(amount) })],
		'a trailing zero': [`{"id":${JSON.stringify(id)},"amount":${amount.toFixed(2)}}`],
		'a trailing zero in text': [JSON.stringify({ id, amount: amount.toFixed(2) })],
		'an exponent': [`{"id":${JSON.stringify(id)},"amount":${amount.toExponential()}}`],
		'a byte-order mark': [`\ufeff${json}`],
		'a named charset': [json, typed('Application/JSON; Charset="UTF-8"')],
		'UTF-16': [Buffer.from(json, 'utf16le'), typed('application/json; charset=utf-16le')],
		gzip: [json, { 'content-encoding': 'gzip' }],
		'a form': [
			String(new URLSearchParams({ id, amount })),
			typed('application/x-www-form-urlencoded'),
		],
	};
}

test.for([
	['accented letters', 'café/Åström-1'],
	['other scripts', '주문-注文-заказй-طلب-ऑर्डर-🧾'],
	['a number', 1042],
])('an order whose ID has %s is charged once, however it is written', async ([, id]) => {
	const order = { id, amount: 19.9 };
	const spellings = Object.entries(spellingsOf(order));

	const { answers, ...outcome } = await outcomeOf(async () => {
		const statuses = [];
		for (const [name, delivery] of spellings)
			statuses.push([name, (await send(...delivery)).status]);
		return statuses;
	});

	expect(answers).toEqual(spellings.map(([name], at) => [name, at === 0 ? 202 : 200]));
	expect(outcome).toEqual({ charges: [order], letters: [], errors: [] });
});

test('the vendor gets the text that was sent, whichever spelling comes first', async () => {
	const order = { id: 'crème-2'.normalize('NFD'), amount: 5, note: 'שלום\r\n🧾' };
	const { charges } = await outcomeOf(async () => {
		await send(`\ufeff${escaped(JSON.stringify(order))}`);
		await send(JSON.stringify(order).normalize('NFC'));
	});
	expect(charges).toEqual([order]);
});

test('JSON that is labelled as plain text is charged like any other', async () => {
	const order = { id: 'ord-7', amount: 5 };
	const outcome = await outcomeOf(() => send(JSON.stringify(order), typed('text/plain')));
	expect(outcome).toMatchObject({ answers: { status: 202 }, charges: [order], errors: [] });
});

test('Latin-1 is the same order as UTF-8 when the sender names its charset', async () => {
	const order = { id: 'müller-3', amount: 5 };
	const json = JSON.stringify(order);
	const outcome = await outcomeOf(async () => {
		await send(json);
		await send(Buffer.from(json, 'latin1'), typed('application/json; charset=latin1'));
	});
	expect(outcome).toMatchObject({ charges: [order], letters: [], errors: [] });
});

test('an ID damaged by an unnamed charset is refused, not taken for another order', async () => {
	const order = { id: 'möller-4', amount: 5 };
	const json = JSON.stringify(order);
	const outcome = await outcomeOf(async () => {
		await send(json);
		return send(Buffer.from(json, 'latin1'));
	});
	expect(outcome).toMatchObject({
		answers: { status: 500 },
		charges: [order],
		errors: [expect.stringContaining('body.id')],
	});
});

test('an amount with a decimal comma is kept for review, not charged again', async () => {
	const order = { id: 'ord-5', amount: 19.9 };
	const outcome = await outcomeOf(async () => {
		await send(JSON.stringify(order));
		await send(JSON.stringify({ ...order, amount: '19,90' }));
	});
	expect(outcome).toMatchObject({
		charges: [order],
		letters: [{ message: expect.stringMatching(/Compare Fields|compared/) }],
	});
});

test.for([
	['another letter case in a name', ['{"ID":"ord-6","amount":5}'], 'body.id'],
	['an ID that JSON cannot carry', ['{"id":9007199254740993,"amount":5}'], 'too large'],
])('%s is refused, with the cause', async ([, delivery, cause]) => {
	expect(await outcomeOf(() => send(...delivery))).toMatchObject({
		answers: { status: 500 },
		charges: [],
		errors: [expect.stringContaining(cause)],
	});
});
