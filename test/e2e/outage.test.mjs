import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
	createSender,
	createStore,
	example,
	newSecret,
	sharedN8n,
	startVendor,
	until,
} from '../support/n8n.mjs';

const n8n = await sharedN8n('queue');

/** Ten minutes pass in 30 seconds. Backoff Wait is not scaled, so its sleeps weigh 20 times more. */
const SCALE = 20;
const OPEN_SECONDS = 60 / SCALE;
const OUTAGE_MS = 600_000 / SCALE;
const ORDERS = 90;
/** Two workers with ten each. Four retries of every order would need 45. */
const SLOTS = 20;

async function publishScaled(store, vendor, secret) {
	const signing = await n8n.createCredential('webhookSigningSecret', { secret });
	const credentials = [store.credential, signing];
	const flow = example('orders', { credentials, vendorUrl: vendor.url });
	const parametersOf = (name) => flow.nodes.find((node) => node.name === name).parameters;
	const retryMinutes = [1, 5, 30, 120, 360].map((minutes) => minutes / SCALE).join();
	parametersOf('Check Circuit').options = {
		openSeconds: OPEN_SECONDS,
		probeLeaseSeconds: OPEN_SECONDS,
	};
	parametersOf('Dead Letter Write').options = { retryMinutes };
	return n8n.publish(flow);
}

/** The most executions that slept in Backoff Wait at one moment, and how many did so at all. */
async function sleepers(workflowId) {
	const naps = [];
	for (const { id } of await n8n.executions(workflowId)) {
		for (const run of (await n8n.execution(id)).runData['Backoff Wait'] ?? []) {
			naps.push({ id, from: run.startTime, to: run.startTime + run.executionTime });
		}
	}
	const during = (at) => naps.filter(({ from, to }) => from <= at && at <= to).length;
	return {
		executions: new Set(naps.map(({ id }) => id)).size,
		atOnce: Math.max(...naps.map(({ from }) => during(from))),
	};
}

test(
	'a ten-minute outage ends with everything delivered, few calls and free workers',
	{ timeout: 300_000 },
	async () => {
		const [store, vendor, secret] = [await createStore(n8n), await startVendor(), newSecret()];
		const workflowId = await publishScaled(store, vendor, secret);
		const send = createSender(n8n.webhookUrl('orders'), secret);
		const ids = Array.from({ length: ORDERS }, (_, at) => `ord-${at + 1}`);

		const endOutage = vendor.outage();
		const started = Date.now();
		// One at a time, so that a slow machine lengthens the outage and causes no burst.
		for (const id of ids) {
			const [answer] = await Promise.all([send({ id, amount: 100 }), sleep(OUTAGE_MS / ORDERS)]);
			expect(answer.status).toBe(202);
		}
		endOutage();
		const ended = Date.now();
		const callsDuring = vendor.requests.length;

		const open = () => store.sql('SELECT FROM reliability_letters WHERE closed_at IS NULL');
		const delivered = async () => vendor.effects.length >= ORDERS && (await open()).length === 0;
		await until('every order to be charged', delivered, { timeoutMs: 150_000, everyMs: 500 });
		await n8n.idle(workflowId);
		const slept = await sleepers(workflowId);
		console.log({
			outageSeconds: (ended - started) / 1000,
			callsDuring,
			slept,
			secondsToLastCharge: (vendor.effects.at(-1).at - ended) / 1000,
		});

		expect(vendor.effects.map(({ order }) => order).sort()).toEqual(ids.toSorted());
		// Five failures open the circuit, a few more are in flight, and then one probe goes at a time.
		const mostCalls = 10 + (ended - started) / 1000 / OPEN_SECONDS;
		expect(callsDuring).toBeLessThanOrEqual(mostCalls);
		expect(slept.executions).toBeLessThanOrEqual(callsDuring);
		expect(slept.atOnce).toBeLessThanOrEqual(SLOTS / 2);
	},
);
