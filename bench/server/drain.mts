import assert from 'node:assert/strict';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { failingCall } from '../engine/engine.mts';
import { newOrders, type Order } from '../orders.mts';
import type { Section } from '../rig.mts';
import { inParallel, interleave, summarize } from '../samples.mts';
import { OUR_TABLES, REPLAY_BATCH, STOCK_TABLES, publishOrderFlows } from './order-flows.mts';

const LETTERS = 10_000;
const ROUNDS = 3;
/** As many batches as Dead Letter Trigger runs at once. */
const CALLERS = 3;
const GOAL = 10;

export const drain: Section = {
	name: 'drain',
	async measure(rig) {
		const [server, engine] = [await rig.server(), rig.engine()];
		await using flows = await publishOrderFlows(rig, server);

		/** The clock starts at the vendor's first request, which leaves out the wait for a poll. */
		async function lettersPerSecond(orders: Order[], start: () => Promise<unknown>) {
			const before = flows.vendor.effects.length;
			await start();
			await flows.settled(before + orders.length);
			return (orders.length * 1000) / (Date.now() - flows.vendor.effects[before]!.at);
		}

		async function ours(count: number) {
			const orders = newOrders(count);
			const claim = { operation: 'claim', scope: 'charge-order', keyFields: 'body.id' };
			const nodes = [
				ourNode('Claim', 'idempotencyKey', claim),
				failingCall(),
				ourNode('Write', 'deadLetterWrite'),
			];
			await engine.run({ nodes, schema: 'reliability', input: orders.map((body) => ({ body })) });
			const rate = await lettersPerSecond(orders, () =>
				rig.sql(
					`UPDATE reliability.reliability_letters SET next_try_at = now()
					WHERE queue = 'charge-order' AND status = 'pending' AND next_try_at > now()`,
				),
			);
			await flows.checkDone(orders, OUR_TABLES);
			return rate;
		}

		async function stock(path: string, count: number, batchSize: number) {
			const orders = newOrders(count);
			await rig.sql(
				`WITH failed AS (
					INSERT INTO claims (key, item) SELECT item ->> 'id', item FROM jsonb_array_elements($1) item
					RETURNING key, item
				) INSERT INTO letters (key, item) SELECT * FROM failed`,
				[JSON.stringify(orders)],
			);
			const rate = await lettersPerSecond(orders, () =>
				inParallel(CALLERS, Array.from({ length: count / batchSize }), async () => {
					const response = await fetch(server.webhookUrl(path), { method: 'POST' });
					assert.equal(response.status, 200, await response.text());
				}),
			);
			await flows.checkDone(orders, STOCK_TABLES);
			return rate;
		}

		const usual = (count: number) => stock('usual-replay', count, 20);
		const tuned = (count: number) => stock('tuned-replay', count, REPLAY_BATCH);
		await interleave(1, { ours: () => ours(300), usual: () => usual(20), tuned: () => tuned(200) });
		// The stock replays get shorter queues, or this section would take half an hour.
		const rates = await interleave(rig.rounds(ROUNDS), {
			ours: () => ours(LETTERS),
			usual: () => usual(100),
			tuned: () => tuned(2000),
		});
		const row = (beside: string, theirs: number[]) => {
			const ratio = summarize(rates.ours).median / summarize(theirs).median;
			return {
				table: 'Draining 10,000 letters through the order flow',
				Beside: beside,
				'Ours, letters/s': summarize(rates.ours),
				'Theirs, letters/s': summarize(theirs),
				'Times as fast': ratio,
				Goal: GOAL,
				Met: ratio >= GOAL,
			};
		};
		return [row('Usual stock replay', rates.usual), row('Tuned stock replay', rates.tuned)];
	},
};
