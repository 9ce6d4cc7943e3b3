import assert from 'node:assert/strict';
import type { INode } from 'n8n-workflow';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { newOrders } from '../orders.mts';
import type { Row } from '../report.mts';
import type { Rig } from '../rig.mts';
import { summarize } from '../samples.mts';
import { publishBatchFlow } from '../server/batch-flow.mts';
import { SCHEMAS, onBoth, rowOf, slowdownOf, type Samples } from './compare.mts';
import { BUSY, type Schema } from './seed.mts';

interface Work {
	name: string;
	/** All nodes but the last only set the scene. */
	nodes: INode[];
	items: number;
	results: number;
	rounds: number;
	counts?: boolean;
}

const key = (operation: string, own = {}) =>
	ourNode(operation, 'idempotencyKey', { operation, scope: BUSY, keyFields: 'id', ...own });
const letters = (own: object) =>
	ourNode('Letters', 'deadLetterQueue', { operation: 'getAll', ...own });
const list = (name: string, node: INode, results: number): Work => ({
	name,
	nodes: [node],
	items: 1,
	results,
	rounds: 15,
});

const WORK: Work[] = [
	list('List 50 keys', key('getAll'), 50),
	list('List uncertain keys', key('getAll', { options: { state: 'uncertain' } }), 0),
	list('List 50 letters', letters({ queue: BUSY }), 50),
	list('List 50 pending letters', letters({ queue: BUSY, filters: { status: ['pending'] } }), 50),
	list('List 50 waiting for a person', letters({ filters: { waitingForPerson: true } }), 50),
	list('List a queue with no letters', letters({ queue: 'quiet' }), 0),
	list('Find letters by business ID', letters({ filters: { businessId: 'ord-500' } }), 1),
	{ ...list('Statistics', letters({ operation: 'statistics' }), 4), rounds: 5, counts: true },
	...[1, 100, 5000].flatMap((items) => {
		const size = { items, results: items, rounds: items > 100 ? 5 : 21 };
		const count = items.toLocaleString('en-US');
		return [
			// Claims that are left open would become letters in the background of the next run.
			{
				...size,
				name: `Claim ${count}`,
				nodes: [key('claim', { options: { confirmElsewhere: true } })],
			},
			{ ...size, name: `Confirm ${count}, with its Claim`, nodes: [key('claim'), key('confirm')] },
		];
	}),
];

/** Each piece of work end to end in a running n8n, and its last node alone in n8n's engine. */
export async function operations(rig: Rig) {
	const [engine, server] = [rig.engine(), await rig.server()];
	const credentialOf = new Map<Schema, Awaited<ReturnType<typeof server.createCredential>>>();
	for (const schema of SCHEMAS) {
		const data = { ...rig.connection, schema };
		credentialOf.set(schema, await server.createCredential('reliabilityPostgres', data));
	}

	async function delivered({ nodes, items, results, rounds }: Work): Promise<Samples> {
		const publish = (schema: Schema) => {
			const credentials = [credentialOf.get(schema)!];
			const own = nodes.map(({ name, type, parameters }) =>
				ourNode(name, type.split('.').at(-1)!, parameters, { credentials }),
			);
			return publishBatchFlow(server, schema, own);
		};
		const flows = { small: await publish('small'), large: await publish('large') };
		return onBoth(rig.rounds(rounds), async (schema) => {
			const { ms, passed } = await flows[schema](newOrders(items));
			assert.equal(passed.length, results);
			return ms;
		}).finally(server.reset);
	}

	const alone = ({ nodes, items, results, rounds }: Work): Promise<Samples> =>
		onBoth(rig.rounds(rounds), async (schema) => {
			const { name } = nodes.at(-1)!;
			let ms = 0;
			const run = await engine.run({
				nodes,
				schema,
				input: newOrders(items),
				// The last node runs last.
				async around(execute) {
					const started = performance.now();
					return await execute().finally(() => (ms = performance.now() - started));
				},
			});
			assert.equal(run.json(name).length, results);
			return ms;
		});

	const rows: Row[] = [];
	for (const work of WORK) {
		const node = await alone(work);
		rows.push({
			...rowOf(work.name, await delivered(work), work.counts),
			'Node alone, almost empty, ms': summarize(node.small).median,
			'Node alone, times as slow': slowdownOf(node),
		});
	}
	return rows;
}
