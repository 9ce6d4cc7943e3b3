import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { createSender } from '../../scripts/runtime/sender.mts';
import { until } from '../../scripts/runtime/until.mts';
import { startVendor } from '../../scripts/runtime/vendor.mts';
import { example } from '../../scripts/runtime/workflow.mts';
import type { Order } from '../orders.mts';
import type { Rig, Server } from '../rig.mts';
import * as stock from '../stock/orders.mts';

export const REPLAY_BATCH = 100;
const POLLING = { everyMs: 20, timeoutMs: 20_000 };

/** The rows that orders leave, as text after FROM with the IDs as `$1`. */
export interface Tables {
	confirmed: string;
	openLetters: string;
}

export const OUR_TABLES: Tables = {
	confirmed: `reliability.reliability_keys WHERE business_id = ANY($1) AND state = 'confirmed'`,
	openLetters: 'reliability.reliability_letters WHERE business_id = ANY($1) AND closed_at IS NULL',
};

export const STOCK_TABLES: Tables = {
	confirmed: `claims WHERE key = ANY($1) AND state = 'confirmed'`,
	openLetters: `letters WHERE key = ANY($1) AND state <> 'resolved'`,
};

/** Publishes examples/orders.json and its stock counterparts against one vendor. */
export async function publishOrderFlows(rig: Rig, server: Server) {
	// The vendor takes every request as new, so that a repeat shows as a second effect.
	const vendor = await startVendor({ honoursKeys: false });
	// The Crypto node takes its key as text.
	const key = randomBytes(12).toString('hex');
	const secret = `whsec_${btoa(key)}`;
	const parts = {
		database: server.stock,
		signing: await server.createCredential('crypto', { hmacSecret: key }),
		vendorUrl: vendor.url,
	};
	const credentials = [
		server.ours,
		await server.createCredential('webhookSigningSecret', { secret }),
	];
	const ours = example('orders', { credentials, vendorUrl: vendor.url });
	// By default the trigger spares the vendor, with 25 letters a second.
	const trigger = ours.nodes.find(({ type }) => type.endsWith('.deadLetterTrigger'))!;
	// Another workflow writes the letters that are drained.
	trigger.parameters.options = {
		batchSize: REPLAY_BATCH,
		perMinute: 10_000_000,
		acceptOtherWorkflows: true,
	};

	const unsaved = example('orders', { credentials, vendorUrl: vendor.url });
	unsaved.settings = { ...unsaved.settings, saveDataSuccessExecution: 'none' };
	for (const node of unsaved.nodes) {
		if (node.type === trigger.type) node.disabled = true;
		if (node.type !== 'n8n-nodes-base.webhook') continue;
		node.parameters.path = 'unsaved';
		node.webhookId = randomUUID();
	}

	const chargeId = await server.publish(stock.usualCharge(parts));
	for (const flow of [
		ours,
		unsaved,
		stock.usualIntake('usual', parts, chargeId),
		stock.usualReplay('usual-replay', parts, chargeId),
		stock.tuned('tuned', parts, REPLAY_BATCH),
		stock.unprotected('unprotected', vendor.url),
	]) {
		await server.publish(flow);
	}

	const since = new Date();
	async function checkNoFailure() {
		const [failed] = await server.sql<{ id: string }>(
			`SELECT id::text FROM execution_entity WHERE status = 'error' AND "createdAt" >= $1 LIMIT 1`,
			[since],
		);
		if (!failed) return;
		const { data, error } = await server.execution(failed.id);
		assert.fail(`"${data?.resultData.lastNodeExecuted}" failed: ${error?.message}`);
	}

	return {
		vendor,
		sender: (path: string) => createSender(server.webhookUrl(path), secret),
		/** Waits until the vendor has had this many effects in all, and n8n has saved every execution. */
		async settled(effects: number) {
			for (let seen; (seen = vendor.effects.length) < effects;) {
				const more = () => vendor.effects.length > seen;
				await until('the vendor to be called', more, POLLING).finally(
					() => more() || checkNoFailure(),
				);
			}
			const busy = `SELECT FROM execution_entity WHERE status IN ('new', 'running') AND "deletedAt" IS NULL LIMIT 1`;
			await until('n8n to finish', async () => (await server.sql(busy)).length === 0, POLLING);
		},
		/** Each order was charged once, with its own amount, and is recorded as done. */
		async checkDone(orders: Order[], tables?: Tables) {
			const effects = Map.groupBy(vendor.effects, ({ order }) => order);
			const bodies = orders.map(({ id }) => effects.get(id)?.map(({ body }) => body));
			assert.deepEqual(
				bodies,
				orders.map((order) => [order]),
			);
			await checkNoFailure();
			if (!tables) return;
			const ids = [orders.map(({ id }) => id)];
			assert.equal(await rig.count(tables.confirmed, ids), orders.length);
			assert.equal(await rig.count(tables.openLetters, ids), 0);
		},
		async [Symbol.asyncDispose]() {
			await server.reset();
			await vendor.stop();
		},
	};
}
