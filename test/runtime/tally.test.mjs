import { expect, test } from 'vitest';
import { formatTally, promiseHeld, tally } from '../../scripts/demo/tally.mts';
import { startVendor } from '../support/servers.mjs';

async function judge({ charged = ['good'], lettered = ['bad'], status = 200, forgery = 401 }) {
	const vendor = await startVendor();
	for (const id of charged)
		await fetch(vendor.url, { method: 'POST', body: JSON.stringify({ id }) });
	const orders = [
		{ id: 'good', declined: false, statuses: [200, status] },
		{ id: 'bad', declined: true, statuses: [200, 200] },
	];
	return tally({ orders, forgeries: [forgery] }, vendor, lettered);
}

test('one charge per good order and one letter per declined order keep the promise', async () => {
	expect(promiseHeld(await judge({}))).toBe(true);
});

test.for([
	['Charged twice', { charged: ['good', 'good'] }],
	['Lost', { charged: [] }],
	['Lost', { lettered: [] }],
	['Charged once', { charged: [], lettered: ['good', 'bad'] }],
	['Declined, kept as dead letters', { lettered: ['bad', 'bad'] }],
	['Deliveries accepted', { status: 500 }],
	['Forgeries refused with 401', { forgery: 200 }],
	['Forgeries that reached the vendor', { charged: ['good', 'forged'] }],
])('the tally fails on "%s" given %j', async ([label, run]) => {
	const rows = await judge(run);
	expect(promiseHeld(rows)).toBe(false);
	expect(formatTally(rows)).toMatch(new RegExp(`${label} +\\d+ +expected`));
});
