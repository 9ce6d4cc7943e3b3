import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { lastLines } from '../runtime/children.mts';
import { connectionOf, query } from '../runtime/database.mts';
import { installN8n } from '../runtime/n8n-install.mts';
import { startN8n, type N8n } from '../runtime/n8n.mts';
import { installPackage } from '../runtime/package.mts';
import { isFree } from '../runtime/ports.mts';
import { step } from '../runtime/progress.mts';
import { ROOT } from '../runtime/project.mts';
import { createSender, newSecret } from '../runtime/sender.mts';
import { until } from '../runtime/until.mts';
import { startVendor } from '../runtime/vendor.mts';
import { example, type Credential } from '../runtime/workflow.mts';
import { SCHEMA, openStorage } from './storage.mts';
import { formatTally, promiseHeld, tally } from './tally.mts';
import { sendTraffic } from './traffic.mts';

const USUAL_PORT = 5678;

/** Returns the lines that say where the dashboard is. */
async function publishDashboard(n8n: N8n, store: Credential) {
	if (!existsSync(join(ROOT, 'examples', 'dashboard.json'))) return [];
	const login = { user: 'operator', password: randomUUID().slice(-12) };
	const basicAuth = await n8n.createCredential('httpBasicAuth', login, 'Dashboard login');
	const workflow = example('dashboard', { credentials: [store, basicAuth] });
	await n8n.publish(workflow);
	const page = workflow.nodes.find((node) => node.type.endsWith('.reliabilityDashboard'))!;
	return [
		`Dashboard  ${n8n.webhookUrl(page.parameters.path as string)}`,
		`  login    ${login.user} / ${login.password}`,
	];
}

async function orderIdsOfLetters(url: string) {
	const letters = await query<{ payload: string }>(
		url,
		`SELECT payload FROM ${SCHEMA}.reliability_letters WHERE closed_at IS NULL`,
	);
	return letters.map(({ payload }) => (JSON.parse(payload) as { body: { id: string } }).body.id);
}

/** Runs the order flow in a real n8n, and returns the exit code. */
export async function runDemo({ exit }: { exit: boolean }) {
	const storage = await openStorage();
	await installN8n();
	const nodesFolder = await installPackage();
	const port = (await isFree(USUAL_PORT)) ? USUAL_PORT : undefined;
	const n8n = await step('Starting n8n', () =>
		startN8n({ databaseUrl: storage.url, env: storage.env, nodesFolder, port }),
	);

	const vendor = await startVendor();
	const secret = newSecret();
	const connection = { ...connectionOf(storage.url), schema: SCHEMA };
	const store = await n8n.createCredential('reliabilityPostgres', connection, 'Demo database');
	const signing = await n8n.createCredential('webhookSigningSecret', { secret }, 'Demo secret');
	const flow = example('orders', { credentials: [store, signing], vendorUrl: vendor.url });
	// The mock vendor honours idempotency keys.
	flow.nodes.find(({ name }) => name === 'Claim')!.parameters.safeToRepeat = true;
	const orders = await step('Publishing examples/orders.json', () => n8n.publish(flow));
	const addresses = [
		`Editor     ${n8n.url}/workflow/${orders}`,
		`  login    ${n8n.login.email} / ${n8n.login.password}`,
		...(await publishDashboard(n8n, store)),
		`Webhook    ${n8n.webhookUrl('orders')}`,
		`  secret   ${secret}`,
	];

	const traffic = await step('Sending orders, duplicates and forgeries', () =>
		sendTraffic(createSender(n8n.webhookUrl('orders'), secret), vendor),
	);
	await step('Waiting for retries against the flaky vendor', () => n8n.idle(orders, 180_000));
	const rows = tally(traffic, vendor, await orderIdsOfLetters(storage.url));
	const held = promiseHeld(rows);

	if (!held) console.log(`\nn8n's log ends:\n${lastLines(n8n.main.log())}`);
	console.log(`\n${addresses.join('\n')}\n\n${formatTally(rows)}`);
	if (exit) {
		await n8n.close();
		return held ? 0 : 1;
	}

	console.log('\nn8n keeps running until you press Ctrl-C. The next run starts afresh.');
	await until('n8n to end', () => !n8n.main.pid(), { timeoutMs: Infinity, everyMs: 1000 });
	throw new Error(`n8n has ended. Its log ends:\n${lastLines(n8n.main.log())}`);
}
