import assert from 'node:assert/strict';
import sum from 'lodash/sum.js';
import type { INode } from 'n8n-workflow';
import { connectionsOf, stockNode, workflow } from '../../scripts/runtime/workflow.mts';
import type { Order } from '../orders.mts';
import type { Server } from '../rig.mts';
import { timed } from '../samples.mts';
import { MERGE } from '../stock/batches.mts';
import { awaitedWebhook } from '../stock/nodes.mts';

/** Publishes nodes behind a webhook that splits a batch of orders. Returns a sender that times one. */
export async function publishBatchFlow(server: Server, title: string, nodes: INode[]) {
	const path = crypto.randomUUID();
	const source = stockNode('Orders', 'splitOut', { fieldToSplitOut: 'body.orders' });
	const flow = workflow(title, [awaitedWebhook(path), source, ...nodes]);
	if (nodes.some(({ name }) => name === MERGE)) {
		const wires = [`Orders > ${nodes[0]!.name}`, `Orders > ${MERGE}:1`];
		Object.assign(flow.connections, connectionsOf(wires));
	}
	const workflowId = await server.publish(flow);

	return async (orders: Order[]) => {
		const body = JSON.stringify({ orders });
		const headers = { 'content-type': 'application/json' };
		const ms = await timed(async () => {
			const response = await fetch(server.webhookUrl(path), { method: 'POST', headers, body });
			assert.equal(response.status, 200, await response.text());
		});
		const run = await server.finished((await server.executions(workflowId)).at(-1)!.id);
		assert.equal(run.status, 'success', run.error?.message);
		const tasks = nodes.flatMap(({ name }) => run.runData[name] ?? []);
		const nodeMs = sum(tasks.map((task) => task.executionTime));
		return { ms, nodeMs, passed: run.json(nodes.at(-1)!.name) };
	};
}
