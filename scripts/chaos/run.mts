import { setTimeout as sleep } from 'node:timers/promises';
import { scratchFolder } from '../runtime/children.mts';
import { createDatabase } from '../runtime/database.mts';
import { startN8n } from '../runtime/n8n.mts';
import { startPostgres } from '../runtime/postgres.mts';
import { step } from '../runtime/progress.mts';
import { until } from '../runtime/until.mts';
import { saveEvidence } from './evidence.mts';
import { faultsOn } from './faults.mts';
import { judge } from './judge.mts';
import { planFaults, planOrders } from './plan.mts';
import { startRelay } from './relay.mts';
import { openShop, type Shop } from './shop.mts';
import { supervise } from './supervisor.mts';
import { sendTraffic } from './traffic.mts';

export interface ChaosOptions {
	seed: number;
	/** For each vendor. */
	orders: number;
	kills: number;
	/** One entry for each vendor. They share one n8n and its faults. */
	honoursKeys: boolean[];
	nodesFolder: string;
	evidenceFolder?: string;
}

/** These make n8n start, run and notice a dead worker sooner. The nodes read none of them. */
const quickN8n = () => ({
	NODE_COMPILE_CACHE: scratchFolder('compile-cache'),
	N8N_EXPRESSION_ENGINE: 'legacy',
	QUEUE_WORKER_LOCK_DURATION: 6000,
	QUEUE_WORKER_LOCK_RENEW_TIME: 1500,
	QUEUE_WORKER_STALLED_INTERVAL: 2000,
	// A Postgres restart can leave n8n's own pool stuck, which by default takes it 80 seconds to mend.
	DB_POSTGRESDB_CONNECTION_TIMEOUT: 4000,
	DB_POSTGRESDB_DESTROY_TIMEOUT_MS: 500,
	DB_PING_INTERVAL_SECONDS: 1,
	DB_PING_MAX_FAILURES_BEFORE_RECOVERY: 2,
	// In a batch, HTTP Request waits this long for a body that was cut off: five minutes by default.
	N8N_HTTP_RESPONSE_BODY_READ_TIMEOUT: 3000,
});

/** Longer than it takes to get back the letters that a killed main process had leased. */
const PATIENCE_MS = 75_000;
const CALM_MS = 3000;
const LONGEST_DRAIN_MS = 600_000;

/** Waits until nothing is left to settle, or until nothing has moved for so long that it never will. */
async function drain(shops: Shop[]) {
	let last = '';
	let since = 0;
	for (const deadline = Date.now() + LONGEST_DRAIN_MS; Date.now() < deadline; await sleep(500)) {
		const left = await Promise.all(shops.map((shop) => shop.unsettled()));
		const state = [left, shops.map(({ vendor }) => vendor.requests.length)].join();
		if (state !== last) [last, since] = [state, Date.now()];
		if (Date.now() - since > (left.some(Boolean) ? PATIENCE_MS : CALM_MS)) return;
	}
}

export type Outcome = Awaited<ReturnType<typeof runChaos>>;

/** Runs the order flow under faults, and returns a verdict for each vendor. docs/chaos.md has the method. */
export async function runChaos(options: ChaosOptions) {
	const { seed, nodesFolder, evidenceFolder } = options;
	const orders = planOrders(seed, options.orders);
	const faults = planFaults(seed, options.orders, options.kills);

	await using stack = new AsyncDisposableStack();
	const postgres = stack.adopt(await startPostgres(), (server) => server.kill());
	const relay = stack.use(await startRelay(seed, postgres.port));
	const { url: databaseUrl } = await createDatabase(postgres.url, 'n8n');
	const n8n = await step('Starting n8n in queue mode', () =>
		startN8n({ databaseUrl, nodesFolder, workers: 2, env: quickN8n() }),
	);
	stack.defer(n8n.close);

	const shops: Shop[] = [];
	for (const honoursKeys of options.honoursKeys) {
		const store = { postgresUrl: postgres.url, relayPort: relay.port };
		shops.push(stack.use(await openShop(n8n, { seed, orders, honoursKeys, ...store })));
	}
	const targets = {
		postgres: stack.use(supervise(postgres)),
		main: stack.use(supervise(n8n.main)),
		workers: n8n.workers.map((worker) => stack.use(supervise(worker))),
		relay,
		vendors: shops.map(({ vendor }) => vendor),
	};
	if (evidenceFolder) {
		const [worker1, worker2] = n8n.workers;
		const servers = { postgres, main: n8n.main, worker1: worker1!, worker2: worker2! };
		stack.defer(() => saveEvidence(evidenceFolder, servers, shops));
	}
	// A round that meets a restart is made up for by the next.
	const hurry = () => void Promise.allSettled(shops.map((shop) => shop.bringRetriesForward()));
	stack.use(setInterval(hurry, 1000));

	const started = performance.now();
	const elapsed = () => Math.round((performance.now() - started) / 1000);
	const note = (text: string) => console.log(`${String(elapsed()).padStart(5)} s  ${text}`);
	await sendTraffic(shops, orders, faults, faultsOn(targets), note);
	note('every delivery is acknowledged');
	const servers = [targets.postgres, targets.main, ...targets.workers];
	const allUp = () => servers.every((server) => server.isReady());
	await until('every server to be back', allUp, { timeoutMs: 180_000 });
	await step('Waiting for claims and letters to settle', () => drain(shops));

	const verdicts = await Promise.all(
		shops.map(async (shop) => judge(orders, shop, await shop.letters(), await shop.unsettled())),
	);
	return { seed, seconds: elapsed(), faults, dropped: relay.dropped, verdicts };
}
