import assert from 'node:assert/strict';
import { newOrders, type Order } from '../orders.mts';
import type { Rig, Section, Server } from '../rig.mts';
import { inParallel, interleave, summarize, timed } from '../samples.mts';
import { OUR_TABLES, STOCK_TABLES, publishOrderFlows, type Tables } from './order-flows.mts';

const ORDERS = 50;
const SENDERS = 10;
const ROUNDS = 5;

const LAZY_ISOLATES = {
	N8N_EXPRESSION_ENGINE_LAZY_ACQUIRE: true,
	N8N_EXPRESSION_ENGINE_COMPILE_CACHE: true,
};

async function race(rig: Rig, server: Server, settings: string, goal: number) {
	await using flows = await publishOrderFlows(rig, server);
	const { vendor } = flows;

	/** Shows that a flow is the whole job: a forgery, a duplicate, a 503 and a declined card. */
	async function drill(path: string, tables: Tables) {
		const send = flows.sender(path);
		const [forged, repeated, retried, declined] = newOrders(4) as [Order, Order, Order, Order];
		vendor.script(retried.id, 503);
		vendor.script(declined.id, 422);
		const effects = vendor.effects.length + 2;
		assert.equal((await send({}, { tamperedBody: forged })).status, 401);
		for (const order of [declined, repeated, repeated, retried]) await send(order);
		await flows.settled(effects);
		await flows.checkDone([repeated, retried], tables);
		assert.equal(vendor.effects.length, effects);
		assert.equal(await rig.count(tables.openLetters, [[declined.id]]), 1);
	}

	async function enter(path: string, tables?: Tables) {
		const send = flows.sender(path);
		async function ordersPerSecond() {
			const orders = newOrders(ORDERS);
			const effects = vendor.effects.length + ORDERS;
			const ms = await timed(async () => {
				await inParallel(SENDERS, orders, async (order) => {
					assert.equal((await send(order)).status, 202);
				});
				await flows.settled(effects);
			});
			await flows.checkDone(orders, tables);
			return (ORDERS * 1000) / ms;
		}
		if (tables) await drill(path, tables);
		await ordersPerSecond();
		return ordersPerSecond;
	}

	const rates = await interleave(rig.rounds(ROUNDS), {
		ours: await enter('orders', OUR_TABLES),
		unsaved: await enter('unsaved', OUR_TABLES),
		usual: await enter('usual', STOCK_TABLES),
		tuned: await enter('tuned', STOCK_TABLES),
		unprotected: await enter('unprotected'),
	});
	const ours = summarize(rates.ours);
	const row = (beside: string, theirs: number[], wanted?: number) => ({
		table: 'The order flow, one order per delivery',
		'n8n settings': settings,
		Beside: beside,
		'Ours, orders/s': ours,
		'Theirs, orders/s': summarize(theirs),
		'Times as fast': ours.median / summarize(theirs).median,
		Goal: wanted,
		Met: wanted && ours.median / summarize(theirs).median >= wanted,
	});
	return [
		row('Usual stock job', rates.usual, goal),
		row('Tuned stock job', rates.tuned, goal),
		row('No protection', rates.unprotected, 0.8),
		row('Ours, successes not saved', rates.unsaved),
	];
}

export const orders: Section[] = [
	{ name: 'orders:default', measure: async (rig) => race(rig, await rig.server(), 'Defaults', 2) },
	{
		name: 'orders:lazy',
		async measure(rig) {
			const server = await rig.startServer(LAZY_ISOLATES);
			return race(rig, server, 'Lazy isolates', 4).finally(server.close);
		},
	},
];
