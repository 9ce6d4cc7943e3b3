import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import ssh2 from 'ssh2';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { LOGIN, dashboardClient, startBrowser } from '../support/dashboard.mjs';
import {
	createSender,
	createStore,
	example,
	newSecret,
	ourNode,
	sharedN8n,
	startVendor,
	stockNode,
	until,
	workflow,
} from '../support/n8n.mjs';

const n8n = await sharedN8n();
const browser = await startBrowser();
afterEach(() => n8n.reset());

/** The order flow with one declined order, and the dashboard on the same store. */
async function shop() {
	const [store, vendor, secret] = [await createStore(n8n), await startVendor(), newSecret()];
	const credentials = [
		store.credential,
		await n8n.createCredential('webhookSigningSecret', { secret }),
		await n8n.createCredential('httpBasicAuth', LOGIN),
	];
	const dashboard = await n8n.publishExample('dashboard', { credentials });
	await n8n.publishExample('orders', { credentials, vendorUrl: vendor.url });
	vendor.script('ord-1', 422);
	await createSender(n8n.webhookUrl('orders'), secret)({ id: 'ord-1', amount: -100 });
	const letter = async () => (await store.sql('SELECT * FROM reliability_letters'))[0];
	await until('the letter', letter);
	const address = async () =>
		(await store.sql(`SELECT value FROM reliability_settings WHERE name = 'dashboard_url'`))[0]
			?.value;

	const context = await browser.newContext();
	const page = await context.newPage();
	page.setDefaultTimeout(15_000);
	// Answers Chromium's own prompt, once, so that every later request rests on what it remembers.
	const devtools = await context.newCDPSession(page);
	await devtools.send('Fetch.enable', { handleAuthRequests: true });
	const prompts = [];
	devtools.on('Fetch.requestPaused', ({ requestId }) =>
		devtools.send('Fetch.continueRequest', { requestId }).catch(() => {}),
	);
	devtools.on('Fetch.authRequired', ({ requestId, request }) => {
		const login = {
			response: 'ProvideCredentials',
			username: LOGIN.user,
			password: LOGIN.password,
		};
		const authChallengeResponse =
			prompts.push(request.url) > 1 ? { response: 'CancelAuth' } : login;
		return devtools.send('Fetch.continueWithAuth', { requestId, authChallengeResponse });
	});
	return { store, vendor, dashboard, letter, address, page, prompts };
}

async function tabTo(page, locator) {
	for (let presses = 0; presses < 40; presses++) {
		await page.keyboard.press('Tab');
		if (await locator.evaluate((element) => element === document.activeElement)) return;
	}
	throw new Error(`The keyboard does not reach ${locator}`);
}

test("from an alert's link, the keyboard alone edits and replays a letter, with one effect", async () => {
	const { store, vendor, dashboard, letter, address, page, prompts } = await shop();
	const complaints = [];
	page.on('console', (message) => complaints.push(message.text()));
	const watchdog = await n8n.publish(
		workflow('Alerts', [
			ourNode('Watch', 'watchdogTrigger', {}, { credentials: [store.credential] }),
		]),
	);
	const sent = await until('the alert', async () => (await n8n.executions(watchdog))[0]);
	const [{ text }] = (await n8n.finished(sent.id)).json('Watch');
	const [, link] = /^Dashboard: (\S+)$/m.exec(text);
	expect(link).toBe(`${n8n.webhookUrl('reliability')}?page=letter&id=1`);

	await page.goto(link);
	expect(await page.evaluate(() => origin)).toBe('null');
	await page.getByRole('heading', { name: 'ord-1 Needs a person' }).waitFor();
	const run = await page.getByRole('link', { name: /in n8n/ }).getAttribute('href');
	expect(run).toBe((await letter()).execution_url);

	await tabTo(page, page.getByText('Edit the payload'));
	await page.keyboard.press('Enter');
	await page.keyboard.press('Tab');
	const payload = await page.getByLabel('New payload').inputValue();
	await page.keyboard.press('ControlOrMeta+A');
	await page.keyboard.insertText(payload.replace('"amount": -100', '"amount": 100'));
	await tabTo(page, page.getByRole('button', { name: 'Save and replay' }));
	await page.keyboard.press('Enter');
	await page.getByRole('heading', { name: 'ord-1 Resolved' }).waitFor();

	expect(vendor.effects.map(({ body }) => body)).toEqual([{ id: 'ord-1', amount: 100 }]);
	expect((await letter()).actions.slice(0, 2)).toMatchObject([
		{ action: 'edit', by: 'on-call' },
		{ action: 'replay', by: 'on-call' },
	]);
	const download = page.waitForEvent('download');
	await page.getByRole('link', { name: 'Download' }).click();
	expect((await download).suggestedFilename()).toBe('letter-1.json');
	expect(prompts).toHaveLength(1);
	expect(complaints).toEqual([]);
	expect(await n8n.executions(dashboard)).toEqual([]);

	await n8n.unpublish(dashboard);
	await until('alerts to lose the link', async () => (await address()) === undefined);
});

test("another workflow's page gets no password, reads nothing and changes nothing", async () => {
	const { letter, address, page } = await shop();
	const url = `${await address()}/?page=letter&id=1`;
	const { fields } = await dashboardClient(await address()).form('?page=letter&id=1', 'discard');
	const html = `<form method="post" action="${url}"><input name="id" value="1"><input name="note" value="x">
		<input name="seen" value="${fields.seen}"><button name="action" value="discard">Go</button></form>`;
	const other = await n8n.publish(
		workflow('Other', [
			stockNode('Hook', 'webhook@2.1', { path: 'other', responseMode: 'responseNode' }),
			stockNode('Page', 'respondToWebhook@1.4', { respondWith: 'text', responseBody: html }),
		]),
	);
	await page.goto(await address());
	await page.goto(n8n.webhookUrl('other'));
	const read = (target) => fetch(target, { credentials: 'include' }).then((r) => r.text(), String);
	expect(await page.evaluate(read, url)).toMatch(/Failed to fetch/);
	await page.getByRole('button', { name: 'Go' }).click();
	await page.getByText('did not come from this dashboard').waitFor();
	expect(await letter()).toMatchObject({ status: 'pending', actions: [] });

	const [{ id }] = await n8n.executions(other);
	const [{ headers }] = (await n8n.finished(id)).json('Hook');
	expect(headers.authorization).toBeUndefined();
	expect(headers.cookie).toBeUndefined();
});

test('it needs a password to be published, but no database', async () => {
	const store = await createStore(n8n);
	const blank = await n8n.createCredential('httpBasicAuth', { user: 'on-call', password: ' ' });
	await expect(
		n8n.publishExample('dashboard', { credentials: [store.credential, blank] }),
	).rejects.toThrow(/without a user and a password/);
	await n8n.reset();

	const credentials = [
		await n8n.createCredential('reliabilityPostgres', { ...store.data, database: 'absent' }),
		await n8n.createCredential('httpBasicAuth', LOGIN),
	];
	const flow = example('dashboard', { credentials });
	flow.nodes[0].parameters = { path: 'ops/board', options: { readOnly: true } };
	const id = await n8n.publish(flow);
	const { request } = dashboardClient(n8n.webhookUrl('ops/board'));
	expect(await request('')).toMatchObject({
		status: 503,
		said: expect.stringMatching(/Read-only.*The database does not exist/),
	});
	expect((await request('?page=health', { method: 'HEAD' })).status).toBe(503);
	expect((await request('', { method: 'POST' })).status).toBe(403);
	expect((await fetch(n8n.webhookUrl('ops/board'))).status).toBe(401);
	expect(await n8n.executions(id)).toEqual([]);
});

test('it reaches Postgres through an SSH tunnel, for which n8n gives webhook nodes no help', async () => {
	const { data } = await createStore(n8n);
	const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
	let channels = 0;
	const hostKeys = [privateKey.export({ type: 'pkcs1', format: 'pem' })];
	const server = new ssh2.Server({ hostKeys }, (client) => {
		onTestFinished(() => void client.end());
		client.on('error', () => {}).on('authentication', (login) => login.accept());
		client.on('tcpip', (accept) => {
			const channel = accept();
			channel.pipe(connect(data.port, data.host).on('error', () => {})).pipe(channel);
			channels++;
		});
	});
	await once(server.listen(0, '127.0.0.1'), 'listening');
	onTestFinished(() => void server.close());
	const tunnel = {
		sshHost: '127.0.0.1',
		sshPort: server.address().port,
		sshUser: 'n8n',
		sshPassword: 'FAKE',
	};
	const credentials = [
		await n8n.createCredential('reliabilityPostgres', { ...data, sshTunnel: true, ...tunnel }),
		await n8n.createCredential('httpBasicAuth', LOGIN),
	];
	await n8n.publishExample('dashboard', { credentials });
	const { said } = await dashboardClient(n8n.webhookUrl('reliability')).request('');
	expect(said).toContain('Nothing needs a person');
	expect(channels).toBeGreaterThan(0);
});
