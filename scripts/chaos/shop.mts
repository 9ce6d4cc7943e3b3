import type { INodeParameters } from 'n8n-workflow';
import pg from 'pg';
import { connectionOf } from '../runtime/database.mts';
import type { N8n } from '../runtime/n8n.mts';
import { createSender, newSecret } from '../runtime/sender.mts';
import { startVendor } from '../runtime/vendor.mts';
import { example } from '../runtime/workflow.mts';
import { planReply, type Order } from './plan.mts';

/** The example's waits, shortened through the nodes' own options. */
const SCALED: Record<string, INodeParameters> = {
	Claim: { leaseSeconds: 20 },
	'Check Circuit': { openSeconds: 2, probeLeaseSeconds: 5 },
	Charge: { timeout: 3000 },
	'Dead Letter Write': { retryMinutes: '0.02, 0.03, 0.05, 0.05, 0.05' },
};

interface ShopOptions {
	seed: number;
	orders: Order[];
	honoursKeys: boolean;
	postgresUrl: string;
	relayPort: number;
}

export interface Letter {
	class: string;
	open: boolean;
	reasons: string[];
	/** The order that its payload holds. */
	order?: Order['body'];
}

export type Shop = Awaited<ReturnType<typeof openShop>>;

/** Publishes examples/orders.json with a vendor, a schema and a webhook of its own. */
export async function openShop(n8n: N8n, options: ShopOptions) {
	const { seed, orders, honoursKeys, postgresUrl, relayPort } = options;
	const schema = honoursKeys ? 'honours_keys' : 'ignores_keys';
	const byId = new Map<string | undefined, Order>(orders.map((order) => [order.body.id, order]));
	const vendor = await startVendor({
		honoursKeys,
		decide: ({ order, attempt }) =>
			byId.has(order) ? planReply(seed, byId.get(order)!, attempt) : 'ok',
	});
	const secret = newSecret();
	const store = { ...connectionOf(postgresUrl), port: relayPort, schema };
	const credentials = [
		await n8n.createCredential('reliabilityPostgres', store),
		await n8n.createCredential('webhookSigningSecret', { secret }),
	];

	const flow = example('orders', { credentials, vendorUrl: vendor.url });
	const nodeNamed = (name: string) => flow.nodes.find((node) => node.name === name)!;
	for (const [name, scaled] of Object.entries(SCALED)) {
		const { parameters } = nodeNamed(name);
		parameters.options = { ...(parameters.options as INodeParameters), ...scaled };
	}
	nodeNamed('Claim').parameters.safeToRepeat = honoursKeys;
	nodeNamed('Webhook').parameters.path = schema;
	await n8n.publish(flow);

	const pool = new pg.Pool({ connectionString: postgresUrl, options: `-c search_path=${schema}` });
	// Postgres is restarted under it, and a query that this breaks rejects by itself.
	pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
	const rowsOf = async <Row extends pg.QueryResultRow>(text: string) =>
		(await pool.query<Row>(text)).rows;

	return {
		name: schema.replace('_', '-'),
		honoursKeys,
		vendor,
		send: createSender(n8n.webhookUrl(schema), secret),
		/** Every answer that each order's deliveries got. */
		answers: new Map<string, Array<number | string>>(),
		/** Recovery has no node to take a schedule from, so its letters wait a minute or more. */
		bringRetriesForward: () =>
			rowsOf(`UPDATE reliability_letters SET next_try_at = now() + interval '1 second' WHERE id IN (
				SELECT id FROM reliability_letters
				WHERE status = 'pending' AND next_try_at > now() + interval '30 seconds' FOR UPDATE SKIP LOCKED
			)`),
		/** Claims and letters that the package has still to deal with by itself. */
		async unsettled() {
			const [row] = await rowsOf<{ count: number }>(`SELECT (
				(SELECT count(*) FROM reliability_keys WHERE state = 'pending') +
				(SELECT count(*) FROM reliability_letters WHERE status = 'in_progress' OR next_try_at IS NOT NULL)
			)::int AS count`);
			return row!.count;
		},
		letters: () =>
			rowsOf<Letter>(`SELECT id, business_id, status, class, tries, history, closed_at IS NULL AS open,
				jsonb_path_query_array(history, '$[*].reason') AS reasons, payload::json -> 'body' AS "order"
			FROM reliability_letters ORDER BY id`),
		keys: () =>
			rowsOf(`SELECT business_id, state, claimed_at, settled_at, origin FROM reliability_keys`),
		[Symbol.asyncDispose]: async () => void (await Promise.all([pool.end(), vendor.stop()])),
	};
}
