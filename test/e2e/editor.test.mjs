import { afterAll, expect, test } from 'vitest';
import { openEditor } from '../support/editor.mjs';
import {
	connectionOf,
	createSender,
	newSecret,
	program,
	query,
	sharedN8n,
	startVendor,
	until,
} from '../support/n8n.mjs';

const n8n = await sharedN8n();
const editor = await openEditor(n8n, await program('chromium'));
afterAll(editor.close);
const ADD = 'Add to workflow';

test(
	'a new user builds the order flow and runs it step by step',
	{ timeout: 300_000 },
	async () => {
		const vendor = await startVendor();
		const secret = newSecret();
		const path = 'built';
		const schema = `editor_${Date.now()}`;
		const { host, database, user, password, port } = connectionOf(process.env.TEST_DATABASE_URL);
		const { page, part, add, choose, fill, closePanel, wire } = editor;
		const { execute } = editor;
		const shows = (text) => part('output-panel').getByText(text).first().waitFor();
		await page.goto('/workflow/new');
		await part('canvas-plus-button').click();

		await add('Webhook');
		await choose('httpMethod', 'POST');
		await fill('path', path);
		await choose('responseMode', 'Respond to Webhook');
		await part('collection-parameter-add').click();
		await page.getByRole('option', { name: 'Raw Body' }).click();
		await editor.parameter('rawBody').locator('.el-switch').click();
		await closePanel();

		await add('Verify Webhook Signature', ADD, ['Webhook', 0]);
		await choose('provider', 'Standard Webhooks');
		await editor.createCredential({ secret });
		await closePanel();

		await add('Idempotency Key', 'Claim key', ['Verify Webhook Signature', 0]);
		await editor.createCredential({ host, database, user, password, port, schema });
		await fill('scope', 'charge-order');
		await fill('keyFields', 'x');
		await closePanel();
		await add('Respond to Webhook', undefined, ['Idempotency Key', 0]);
		await closePanel();

		await editor.open('Verify Webhook Signature');
		await execute();
		const send = createSender(`${n8n.url}/webhook-test/${path}`, secret);
		await until(
			'the test webhook',
			async () => (await send({ id: 'ord-1', amount: 100 })).status !== 404,
		);
		await shows('Valid Branch (1 item)');
		await closePanel();

		await editor.open('Idempotency Key');
		await fill('keyFields', '');
		await part('radio-button-schema', part('ndv-input-panel')).click();
		const field = part('ndv-input-panel').locator('[data-value="{{ $json.body.id }}"]').first();
		await editor.drag(field, editor.parameter('keyFields'));
		await execute();
		await shows('Add Confirm after the work');
		await closePanel();

		await add('Circuit Breaker', 'Check circuit', ['Respond to Webhook', 0]);
		await part('rlc-input').fill('payments');
		await execute();
		await shows('Blocked is not wired');
		await closePanel();

		await add('HTTP Request', undefined, ['Circuit Breaker', 0]);
		await choose('method', 'POST');
		await fill('url', vendor.url);
		await part('tab-settings').click();
		await choose('onError', 'using error output');
		await execute();
		await shows('1 item');
		await closePanel();

		await add('Circuit Breaker', 'Record result', ['HTTP Request', 0]);
		await execute();
		await shows('Succeeded Branch (1 item)');
		await closePanel();
		await add('Idempotency Key', 'Confirm key', ['Circuit Breaker1', 0]);
		await execute();
		await part('radio-button-json', part('output-panel')).click();
		await shows('confirmed');
		await closePanel();

		await add('Backoff Wait', ADD, ['Circuit Breaker1', 1]);
		await closePanel();
		await add('Dead Letter Write', ADD, ['Backoff Wait', 1]);
		await closePanel();
		await wire('HTTP Request', 1, 'Circuit Breaker1');
		await wire('Backoff Wait', 0, 'Circuit Breaker');
		await wire('Circuit Breaker', 1, 'Dead Letter Write');

		await editor.open('Circuit Breaker');
		await part('rlc-mode-selector').click();
		await page.getByRole('option', { name: 'From list' }).click();
		await part('rlc-input').click();
		await part('rlc-item').filter({ hasText: 'payments' }).click();
		await closePanel();

		expect(await part('edge').count()).toBe(12);
		expect(vendor.effects).toHaveLength(1);
		const keys = await query(
			process.env.TEST_DATABASE_URL,
			`SELECT business_id, state FROM ${schema}.reliability_keys`,
		);
		expect(keys).toEqual([{ business_id: 'ord-1', state: 'confirmed' }]);
	},
);

test('the nodes are found by what people type', async () => {
	await editor.page.goto('/workflow/new');
	await editor.part('node-creator-plus-button').click();
	const searches = {
		dedupe: 'Idempotency Key',
		retry: 'Backoff Wait',
		DLQ: 'Dead Letter Queue',
		HMAC: 'Verify Webhook Signature',
		'rate limit': 'Throttle',
	};
	for (const [typed, name] of Object.entries(searches)) {
		const results = await editor.search(typed);
		await expect
			.poll(async () => (await results.allInnerTexts()).slice(0, 5).join(), { timeout: 20_000 })
			.toContain(name);
	}
});
