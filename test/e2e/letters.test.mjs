import { expect, test } from 'vitest';
import {
	createSender,
	createStore,
	newSecret,
	ourNode,
	sharedN8n,
	startVendor,
	stockNode,
	until,
	workflow,
} from '../support/n8n.mjs';

const n8n = await sharedN8n();
const store = await createStore(n8n);
const credentials = [store.credential];
const letters = (queue) =>
	store.sql('SELECT * FROM reliability_letters WHERE queue = $1 ORDER BY id', [queue]);
const lettersOnce = (queue, check) =>
	until(`letters in ${queue}`, async () => {
		const rows = await letters(queue);
		return rows.length > 0 && check(rows) && rows;
	});
const queueNode = (parameters) => ourNode('Queue', 'deadLetterQueue', parameters, { credentials });
const requestReplay = (queue) =>
	n8n.runManually(
		workflow('Replay', [
			stockNode('Start', 'manualTrigger'),
			queueNode({ operation: 'replay', select: 'filter', queue }),
		]),
	);
const webhook = (path, options) =>
	stockNode('Webhook', 'webhook@2.1', { httpMethod: 'POST', path, options });
const claim = (scope, keyFields = 'body.id') =>
	ourNode('Claim', 'idempotencyKey', { operation: 'claim', scope, keyFields }, { credentials });
const confirm = () =>
	ourNode('Confirm', 'idempotencyKey', { operation: 'confirm' }, { credentials });
const post = (path, body) =>
	fetch(n8n.webhookUrl(path), {
		method: 'POST',
		body: JSON.stringify(body),
		headers: { 'content-type': 'application/json' },
	});

test('the CRM example resumes at the invoice, and deletes the deal of a rejected one', async () => {
	const invoices = { retried: [503], rejected: [422] };
	const vendor = await startVendor({
		honoursKeys: false,
		decide: ({ path, order }) => (path.startsWith('/invoices') && invoices[order]?.shift()) || 'ok',
	});
	const secret = newSecret();
	const signing = await n8n.createCredential('webhookSigningSecret', { secret });
	await n8n.publishExample('crm-then-invoice', {
		credentials: [store.credential, signing],
		vendorUrl: vendor.url,
	});
	const send = createSender(n8n.webhookUrl('deals'), secret);
	for (const id of ['plain', 'retried', 'rejected'])
		expect((await send({ id, amount: 1 })).status).toBe(202);

	await lettersOnce(
		'create-invoice',
		(rows) =>
			rows
				.map(({ status }) => status)
				.sort()
				.join() === 'discarded,pending',
	);
	await requestReplay('create-invoice');
	await lettersOnce('create-invoice', (rows) => rows.some(({ status }) => status === 'resolved'));
	const effects = (order) => vendor.effectsFor(order).map(({ path }) => path);
	expect(['plain', 'retried', 'rejected'].map(effects)).toEqual([
		['/deals', '/invoices'],
		['/deals', '/invoices'],
		['/deals'],
	]);
	expect(vendor.requests.filter(({ method }) => method === 'DELETE')).toHaveLength(1);
	expect(await letters('create-deal')).toEqual([]);
});

test.each(['separate', 'combined'])(
	'a file is replayed after its execution is deleted (%s binary mode)',
	async (binaryMode) => {
		const vendor = await startVendor({ orderOf: () => 'file' });
		vendor.script('file', 422);
		const upload = {
			method: 'POST',
			url: vendor.url,
			sendBody: true,
			contentType: 'binaryData',
			inputDataFieldName: binaryMode === 'combined' ? '_files.data' : 'data',
		};
		const nodes = [
			webhook(binaryMode, { binaryPropertyName: 'data' }),
			ourNode('Replay', 'deadLetterTrigger', { queue: binaryMode }, { credentials }),
			claim(binaryMode, 'query.id'),
			stockNode('Upload', 'httpRequest@4.2', upload, { onError: 'continueErrorOutput' }),
			confirm(),
			ourNode('Write', 'deadLetterWrite', {}, { credentials }),
		];
		const wires = [
			'Webhook > Claim',
			'Replay > Claim',
			'Claim > Upload',
			'Upload > Confirm',
			'Upload:1 > Write',
		];
		const id = await n8n.publish(workflow('Files', nodes, { wires, settings: { binaryMode } }));
		await fetch(`${n8n.webhookUrl(binaryMode)}?id=1`, {
			method: 'POST',
			body: 'héllo',
			headers: { 'content-type': 'application/pdf' },
		});
		const [letter] = await lettersOnce(binaryMode, () => true);
		expect(letter.status_code).toBe(422);
		await n8n.idle(id);
		await n8n.rest('POST', '/executions/delete', { ids: [letter.execution_id] });

		await requestReplay(binaryMode);
		await lettersOnce(binaryMode, ([{ status }]) => status === 'resolved');
		expect(vendor.effects.map(({ body }) => body)).toEqual(['héllo']);
	},
);

test.each([
	['is stopped', 'stopped', {}],
	['times out', 'timed-out', { executionTimeout: 1 }],
])('a claim becomes a letter when its execution %s', async (_, scope, settings) => {
	const wait = stockNode('Wait', 'wait@1.1', { amount: 60, unit: 'seconds' });
	await n8n.publish(workflow(scope, [webhook(scope), claim(scope), wait, confirm()], { settings }));
	await post(scope, { id: 'ord-1' });
	if (scope === 'stopped') {
		const [key] = await until('the claim', async () => {
			const rows = await store.sql('SELECT origin FROM reliability_keys WHERE scope = $1', [scope]);
			return rows.length > 0 && rows;
		});
		await n8n.stopExecution(key.origin.executionId);
	}
	const [letter] = await lettersOnce(scope, () => true);
	// Only a Wait node had the item.
	expect(letter).toMatchObject({ class: 'transient', business_id: 'ord-1' });
});

test('an error workflow gives one letter for each item, with a claim or without', async () => {
	const write = ourNode('Write', 'deadLetterWrite', { queue: 'errors' }, { credentials });
	const errorWorkflow = await n8n.publish(
		workflow('Errors', [stockNode('Error', 'errorTrigger'), write]),
	);
	const split = stockNode('Split', 'splitOut', { fieldToSplitOut: 'body.orders' });
	const stop = stockNode('Stop', 'stopAndError', { errorMessage: 'Amount over limit' });
	for (const [path, middle] of [
		['claimed', [claim('claimed', 'id')]],
		['bare', []],
	]) {
		await n8n.publish(
			workflow(path, [webhook(path), split, ...middle, stop], { settings: { errorWorkflow } }),
		);
		await post(path, { orders: [{ id: `${path}-1` }, { id: `${path}-2` }] });
	}
	await until(
		'both error executions',
		async () => (await n8n.executions(errorWorkflow, 'success')).length === 2,
	);
	const rows = [...(await letters('errors')), ...(await letters('claimed'))];
	expect(rows.map(({ payload }) => JSON.parse(payload).id).sort()).toEqual([
		'bare-1',
		'bare-2',
		'claimed-1',
		'claimed-2',
	]);
	for (const row of rows)
		expect(row).toMatchObject({
			class: row.key_id ? 'permanent' : 'unknown',
			node: 'Stop',
			message: 'Amount over limit',
		});
});

test("Dead Letter Trigger fetches a letter in the editor's test mode", async () => {
	const write = ourNode('Write', 'deadLetterWrite', { queue: 'editor' }, { credentials });
	await n8n.runManually(
		workflow('Write', [stockNode('Start', 'manualTrigger'), write], {
			pinData: { Start: [{ json: { id: 'ord-1' } }] },
		}),
	);
	const nodes = [
		ourNode(
			'Replay',
			'deadLetterTrigger',
			{ queue: 'editor', options: { acceptOtherWorkflows: true } },
			{ credentials },
		),
		claim('editor', 'id'),
		confirm(),
	];
	const execution = await n8n.startManually(workflow('Test', nodes), 'Replay');
	const ask = queueNode({
		operation: 'replay',
		select: 'filter',
		queue: 'editor',
		didNotHappen: true,
	});
	await n8n.runManually(workflow('Ask', [stockNode('Start', 'manualTrigger'), ask]));
	expect((await n8n.finished(execution)).json('Confirm')).toMatchObject([{ id: 'ord-1' }]);
	expect(await letters('editor')).toMatchObject([{ status: 'resolved' }]);
});
