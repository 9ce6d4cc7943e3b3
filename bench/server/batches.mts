import assert from 'node:assert/strict';
import type { INode } from 'n8n-workflow';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { newOrders, type Order } from '../orders.mts';
import type { Rig, Section, Server } from '../rig.mts';
import { interleave, summarize } from '../samples.mts';
import * as stock from '../stock/batches.mts';
import { publishBatchFlow } from './batch-flow.mts';
import { OUR_TABLES, STOCK_TABLES } from './order-flows.mts';

const ITEMS = 5000;
const ROUNDS = 5;

interface Contender {
	nodes: INode[];
	/** The rows that the orders whose IDs are `$1` must leave, one each. */
	stored?: string;
}

interface Race {
	name: string;
	/** Whether an order that comes again must be held back. */
	guards: boolean;
	contenders: (server: Server) => Record<string, Contender>;
	comparisons: Array<[ours: string, stock: string, goal: number]>;
}

async function enter(rig: Rig, server: Server, race: Race, { nodes, stored }: Contender) {
	const send = await publishBatchFlow(server, race.name, nodes);

	async function deliver(orders: Order[], expected = orders) {
		const { passed, ...times } = await send(orders);
		const ids = expected.map(({ id }) => id);
		assert.deepEqual(passed.map(({ id }) => id as string).toSorted(), ids.toSorted());
		if (stored) assert.equal(await rig.count(stored, [ids]), ids.length);
		return times;
	}

	// This warms the workflow up, and shows that it does the job.
	const [known, fresh] = [newOrders(250), newOrders(250)];
	await deliver(known);
	if (race.guards) await deliver([...known, ...fresh], fresh);
	return async () => {
		// Remove Duplicates slows as its history grows, and stops working when that is full.
		await server.sql('TRUNCATE processed_data');
		return deliver(newOrders(ITEMS));
	};
}

const sectionOf = (race: Race): Section => ({
	name: race.name,
	async measure(rig) {
		const server = await rig.server();
		const runners: Record<string, Awaited<ReturnType<typeof enter>>> = {};
		for (const [name, contender] of Object.entries(race.contenders(server))) {
			runners[name] = await enter(rig, server, race, contender);
		}
		const results = await interleave(rig.rounds(ROUNDS), runners);
		await server.reset();
		const of = (name: string, figure: 'ms' | 'nodeMs') =>
			summarize(results[name]!.map((result) => result[figure]));
		return race.comparisons.map(([ours, theirs, goal]) => {
			const ratio = of(theirs, 'ms').median / of(ours, 'ms').median;
			return {
				table: 'One delivery of 5,000 items',
				Ours: ours,
				Stock: theirs,
				'Ours, ms': of(ours, 'ms'),
				'Stock, ms': of(theirs, 'ms'),
				'Times as fast': ratio,
				Goal: goal,
				Met: ratio >= goal,
				'Our nodes alone, ms': of(ours, 'nodeMs'),
				'Stock nodes alone, ms': of(theirs, 'nodeMs'),
			};
		});
	},
});

const BY_FIELD = { keyFields: 'id' };
const byExpression = (source: string) => ({ keyFrom: 'expression', key: `={{ ${source} }}` });
const LOG = { event: 'order.seen', businessIdField: 'id', destination: 'postgres' };
const CONFIRMED = OUR_TABLES.confirmed;
const CONFIRMED_BY_STOCK = STOCK_TABLES.confirmed;

function keyNode(server: Server, name: string, operation: string, key = {}) {
	const parameters = { operation, scope: 'batch', ...key };
	return ourNode(name, 'idempotencyKey', parameters, { credentials: [server.ours] });
}

const claimAndConfirm = (server: Server, key: object) => ({
	nodes: [keyNode(server, 'Claim', 'claim', key), keyNode(server, 'Confirm', 'confirm')],
	stored: CONFIRMED,
});

const RACES: Race[] = [
	{
		name: 'batch:claim',
		guards: true,
		contenders: (server) => ({
			'Claim and Confirm': claimAndConfirm(server, BY_FIELD),
			'Postgres, per item': { nodes: stock.claimPerItem(server.stock), stored: CONFIRMED_BY_STOCK },
			'The same, key `$json.id`': claimAndConfirm(server, byExpression('$json.id')),
			'The same, key `$json.id.trim()`': claimAndConfirm(server, byExpression('$json.id.trim()')),
			'Postgres, set-based': { nodes: stock.claimAsSet(server.stock), stored: CONFIRMED_BY_STOCK },
			'Postgres, batch as text': {
				nodes: stock.claimAsText(server.stock),
				stored: CONFIRMED_BY_STOCK,
			},
		}),
		comparisons: [
			['Claim and Confirm', 'Postgres, per item', 15],
			['The same, key `$json.id`', 'Postgres, per item', 2],
			['The same, key `$json.id.trim()`', 'Postgres, per item', 2],
			['Claim and Confirm', 'Postgres, set-based', 1],
			['Claim and Confirm', 'Postgres, batch as text', 1],
		],
	},
	{
		name: 'batch:skip',
		guards: true,
		contenders: (server) => ({
			'Skip Duplicates': {
				nodes: [keyNode(server, 'Skip', 'skipDuplicates', BY_FIELD)],
				stored: CONFIRMED,
			},
			'Postgres, batch as text': {
				nodes: stock.skipAsText(server.stock),
				stored: 'seen WHERE key = ANY($1)',
			},
			'Remove Duplicates': { nodes: stock.removeDuplicates() },
			'Postgres, set-based': {
				nodes: stock.skipAsSet(server.stock),
				stored: 'seen WHERE key = ANY($1)',
			},
		}),
		comparisons: [
			['Skip Duplicates', 'Remove Duplicates', 10],
			['Skip Duplicates', 'Postgres, set-based', 1],
			['Skip Duplicates', 'Postgres, batch as text', 1],
		],
	},
	{
		name: 'batch:letters',
		guards: false,
		contenders: ({ ours, stock: database }) => ({
			'Dead Letter Write': {
				nodes: [ourNode('Write', 'deadLetterWrite', { queue: 'batch' }, { credentials: [ours] })],
				stored: `reliability.reliability_letters WHERE payload::json ->> 'id' = ANY($1)`,
			},
			'Postgres, per item': {
				nodes: stock.letterPerItem(database),
				stored: `letters WHERE item ->> 'id' = ANY($1)`,
			},
		}),
		comparisons: [['Dead Letter Write', 'Postgres, per item', 10]],
	},
	{
		name: 'batch:log',
		guards: false,
		contenders: ({ ours, stock: database }) => ({
			'Structured Log': {
				nodes: [ourNode('Log', 'structuredLog', LOG, { credentials: [ours] })],
				stored: 'reliability.reliability_log WHERE business_id = ANY($1)',
			},
			'Postgres, per item': {
				nodes: stock.logPerItem(database),
				stored: 'events WHERE business_id = ANY($1)',
			},
		}),
		comparisons: [['Structured Log', 'Postgres, per item', 10]],
	},
];

export const batches = RACES.map(sectionOf);
