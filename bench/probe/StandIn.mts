// A node for the probed n8n: it makes the items, stands for the vendor, and reports the figures.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import sumBy from 'lodash/sumBy.js';
import type { IDataObject, IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { Webhook } from 'standardwebhooks';
import type * as Store from '../../lib/store/database.ts';
import { newOrders, type Order } from '../orders.mts';
import { collectGarbage, totalOf } from './cost.mts';
import { load, runs } from './preload.mts';
import { SIGNING_SECRET, unavailable } from './replies.mts';

/** The body of the request that starts an execution. */
export interface Job {
	count: number;
	padding?: number;
	/** Whether to collect the garbage of earlier executions first. */
	collect?: boolean;
	/** By node, a part of what every item on its first output must hold. */
	shows?: Record<string, object>;
	/** How long a minute between the package's chores lasts, from now on. */
	minuteMs?: number;
}

export type Report = ReturnType<typeof reportOf>;

function signed(body: Order) {
	const [text, now] = [JSON.stringify(body), new Date()];
	const headers = {
		'content-type': 'application/json',
		'webhook-id': body.id,
		'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
		'webhook-signature': new Webhook(SIGNING_SECRET).sign(body.id, now, text),
	};
	const data = { data: btoa(text), mimeType: 'application/json' };
	return { json: { headers, body }, binary: { data } };
}

function hurryChores(minuteMs: number) {
	const store = createRequire(load.files[0]!)('../../lib/store/database.js') as typeof Store;
	const { prototype } = store.Database;
	const isDue: typeof prototype.isDue = Reflect.get(prototype, 'isDue');
	prototype.isDue = function (name, seconds) {
		return isDue.call(this, name, (seconds * minuteMs) / 60_000);
	};
}

function reportOf(executionId: string, { shows = {} }: Job) {
	const byNode = Map.groupBy(runs.get(executionId) ?? [], ({ node }) => node);
	runs.delete(executionId);
	for (const [node, part] of Object.entries(shows)) {
		for (const { json } of byNode.get(node)!.flatMap(({ outputs }) => outputs[0]!))
			assert.partialDeepStrictEqual(json, part);
	}
	const nodes = byNode.entries().map(([node, own]) => {
		const items = own[0]!.outputs.map((_, at) => sumBy(own, ({ outputs }) => outputs[at]!.length));
		return [node, { items, cost: totalOf(own.map(({ cost }) => cost)) }] as const;
	});
	return { load, nodes: Object.fromEntries(nodes) };
}

type Play = (context: IExecuteFunctions) => Array<Partial<INodeExecutionData>>;

const jobOf = (context: IExecuteFunctions) => context.getInputData()[0]!.json.body as Job;

const source =
	(itemOf: (order: Order) => Partial<INodeExecutionData>): Play =>
	(context) => {
		const { count, padding, collect, minuteMs } = jobOf(context);
		if (minuteMs) hurryChores(minuteMs);
		const items = newOrders(count, padding).map((order) => ({
			...itemOf(order),
			pairedItem: { item: 0 },
		}));
		if (collect) collectGarbage();
		return items;
	};

const vendor =
	(reply: (order: Order, run: number) => IDataObject): Play =>
	(context) => {
		const run = context.getWorkflowDataProxy(0).$runIndex as number;
		return context
			.getInputData()
			.map(({ json }, item) => ({ json: reply(json as Order, run), pairedItem: { item } }));
	};

const charge = ({ id }: Order) => ({ id: `ch_${id}` });

const ROLES = {
	orders: source((json) => ({ json })),
	deliveries: source(signed),
	unavailable: vendor(unavailable),
	limited: vendor(() => ({ error: { status: 429 } })),
	/** Two orders in five fail three times. */
	recovering: vendor((order, run) =>
		order.amount % 5 < 2 && run < 3 ? unavailable() : charge(order),
	),
	/** One order in ten fails. */
	patchy: vendor((order) => (order.amount % 10 === 0 ? unavailable() : charge(order))),
	report: (context) => [{ json: reportOf(context.getExecutionId(), jobOf(context)) }],
} satisfies Record<string, Play>;

export type Role = keyof typeof ROLES;

export class StandIn {
	description = {
		displayName: 'Stand-In',
		name: 'standIn',
		group: ['transform'],
		version: 1,
		description: 'Plays a part in the benchmark',
		defaults: { name: 'Stand-In' },
		inputs: ['main'],
		outputs: ['main'],
		credentials: [{ name: 'httpBearerAuth' }],
		properties: [{ displayName: 'Role', name: 'role', type: 'string', default: '' }],
	};

	execute(this: IExecuteFunctions) {
		return Promise.resolve([ROLES[this.getNodeParameter('role', 0) as Role](this)]);
	}
}
