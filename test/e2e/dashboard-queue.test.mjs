import { expect, test } from 'vitest';
import { PAGES } from '../../nodes/ReliabilityDashboard/routes.ts';
import { LOGIN, dashboardClient } from '../support/dashboard.mjs';
import {
	createSender,
	createStore,
	newSecret,
	sharedN8n,
	startVendor,
	until,
} from '../support/n8n.mjs';

const n8n = await sharedN8n('queue');

test('in queue mode it serves its pages, exports a letter and replays it on a worker', async () => {
	const [store, vendor, secret] = [await createStore(n8n), await startVendor(), newSecret()];
	const credentials = [
		store.credential,
		await n8n.createCredential('webhookSigningSecret', { secret }),
		await n8n.createCredential('httpBasicAuth', LOGIN),
	];
	const dashboard = await n8n.publishExample('dashboard', { credentials });
	await n8n.publishExample('orders', { credentials, vendorUrl: vendor.url });
	const { request, submit } = dashboardClient(`${n8n.webhookUrl('reliability')}/`);
	const LETTER = '?page=letter&id=1';
	const shows = (text) => until(text, async () => (await request(LETTER)).said.includes(text));
	vendor.script('ord-1', 422);
	await createSender(n8n.webhookUrl('orders'), secret)({ id: 'ord-1', amount: 100 });
	await shows('ord-1 Needs a person');

	const needAnId = ['letter', 'error', 'progress'];
	for (const page of [...PAGES.keys(), 'health', 'metrics']) {
		if (!needAnId.includes(page)) expect((await request(`?page=${page}`)).status, page).toBe(200);
	}

	const csv = await request('?page=export&format=csv');
	expect(csv.headers.get('content-disposition')).toBe('attachment; filename="letters.csv"');
	expect(csv.body.trim().split('\n')).toEqual([
		expect.stringMatching(/^id,queue,businessId,status,/),
		expect.stringMatching(/^1,"charge-order","ord-1","pending",.*""amount"":100/),
	]);

	expect((await submit(LETTER, 'replay')).said).toContain('Asked for a replay of letter 1.');
	await shows('ord-1 Resolved');
	expect(vendor.effects).toHaveLength(1);
	expect(await n8n.executions(dashboard)).toEqual([]);
});
