import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { connectionOf } from '../runtime/database.mts';
import { startN8n, type N8n } from '../runtime/n8n.mts';
import { startPostgres } from '../runtime/postgres.mts';
import { step } from '../runtime/progress.mts';
import { chance } from '../runtime/random.mts';
import { until } from '../runtime/until.mts';
import { REPLIES, startVendor, type Reply, type VendorRequest } from '../runtime/vendor.mts';
import { stockNode, workflow } from '../runtime/workflow.mts';
import { SUB_WORKFLOW_PATHS, buildRequest } from './calls.mts';
import { generateCanvas, type Canvas } from './generate.mts';
import { findViolations, isRefused, listRequestItems, type StoredState } from './invariants.mts';

export interface CanvasOptions {
	seed: number;
	/** The number of the first canvas. */
	first: number;
	count: number;
	nodesFolder: string;
}

export interface CanvasResult {
	canvas: Canvas;
	violations: string[];
	isRefused: boolean;
	stored: StoredState;
	requests: string[];
}

/** Canvases mostly wait for their trigger's next poll, so this many keep two cores busy. */
const CONCURRENCY = 24;
const MAX_REPLAY_ROUNDS = 8;

const REJECTIONS: Reply[] = [{ ...REPLIES[429], retryAfterSeconds: undefined }, REPLIES[503]];
const ANY_FAULT: Reply[] = [
	...REJECTIONS,
	...REJECTIONS,
	REPLIES[422],
	REPLIES[500],
	REPLIES['500-after-write'],
	REPLIES['reset-after-write'],
	REPLIES['reset-before-write'],
];

const getScope = (request: Pick<VendorRequest, 'body'>) =>
	listRequestItems(request)[0]?.id?.split('/')[0];

/** A vendor that answers with the request's body, and fails as the seed decides for each attempt. */
function startEchoVendor(seed: number, canvases: Map<string | undefined, Canvas>) {
	const attempts = new Map<string, number>();
	return startVendor({
		decide(request) {
			const success = { write: true, body: request.body };
			const canvas = canvases.get(getScope(request));
			if (!canvas) return success;
			const subjects = listRequestItems(request).map(
				({ id, line }) => `${request.path} ${id} ${line}`,
			);
			const attempt = Math.max(...subjects.map((subject) => attempts.get(subject) ?? 0)) + 1;
			for (const subject of subjects) attempts.set(subject, attempt);
			const roll = (about: string) => chance(seed, about, subjects[0]!, attempt);
			const faults = canvas.vendorFaults === 'any' ? ANY_FAULT : REJECTIONS;
			const fails = attempt <= 3 && roll('fails') < (canvas.vendorFaults === 'any' ? 0.3 : 0.5);
			return fails ? faults[Math.floor(roll('fault') * faults.length)]! : success;
		},
	});
}

async function deliverOrders(n8n: N8n, { scope, deliveries }: Canvas): Promise<Set<string>> {
	const acknowledged = new Set<string>();
	for (const batches of deliveries) {
		const requests = batches.map(async (orders) => {
			const response = await fetch(n8n.webhookUrl(scope), {
				method: 'POST',
				headers: { 'content-type': 'application/json' },
				body: JSON.stringify({ orders }),
			});
			const text = await response.text();
			if (response.status === 404)
				throw new Error(`The webhook of ${scope} is not registered: ${text}`);
			if (response.ok) for (const { id } of orders) acknowledged.add(id);
		});
		await Promise.all(requests);
	}
	return acknowledged;
}

/** Makes the scheduled letters due, again and again, until none is scheduled and nothing runs. */
async function replayLetters(pool: pg.Pool, scope: string, workflowId: string): Promise<void> {
	const isIdle = async () => {
		const { rowCount } = await pool.query(
			`SELECT FROM reliability.reliability_letters WHERE queue = $1 AND (status = 'in_progress' OR next_try_at <= now())
			UNION ALL SELECT FROM execution_entity WHERE "workflowId" = $2 AND status IN ('new', 'running')`,
			[scope, workflowId],
		);
		return rowCount === 0;
	};
	for (let round = 0; round < MAX_REPLAY_ROUNDS; round++) {
		await until(`the executions of ${scope} to end`, isIdle, { everyMs: 300, timeoutMs: 120_000 });
		const { rowCount } = await pool.query(
			`UPDATE reliability.reliability_letters SET next_try_at = now() WHERE queue = $1 AND next_try_at IS NOT NULL`,
			[scope],
		);
		if (rowCount === 0) return;
	}
	throw new Error(`The letters of ${scope} are still scheduled after ${MAX_REPLAY_ROUNDS} replays`);
}

async function readStore(pool: pg.Pool, scope: string): Promise<StoredState> {
	const keys = await pool.query<StoredState['keys'][number]>(
		`SELECT business_id AS "orderId", state FROM reliability.reliability_keys WHERE scope = $1`,
		[scope],
	);
	const letters = await pool.query<StoredState['letters'][number]>(
		`SELECT payload::json AS "order", closed_at IS NULL AS "isOpen", class, message, jsonb_path_query_array(history, '$[*].reason') AS reasons
		FROM reliability.reliability_letters WHERE queue = $1 ORDER BY id`,
		[scope],
	);
	return { keys: keys.rows, letters: letters.rows };
}

/** Runs generated canvases in one n8n, and judges each. docs/canvases.md has the method. */
export async function runCanvases({
	seed,
	first,
	count,
	nodesFolder,
}: CanvasOptions): Promise<CanvasResult[]> {
	await using stack = new AsyncDisposableStack();
	// Nothing crashes here, so durability would only cost time.
	const postgres = stack.adopt(await startPostgres({ settings: { fsync: 'off' } }), (server) =>
		server.kill(),
	);
	const env = {
		N8N_EXPRESSION_ENGINE: 'legacy',
		DB_POSTGRESDB_POOL_SIZE: 10,
		N8N_LOG_LEVEL: 'error',
	};
	const n8n = await step('Starting n8n', () =>
		startN8n({ databaseUrl: postgres.url, nodesFolder, env }),
	);
	stack.defer(n8n.close);
	const pool = stack.adopt(new pg.Pool({ connectionString: postgres.url, max: 3 }), (each) =>
		each.end(),
	);
	const running = new Map<string | undefined, Canvas>();
	const vendor = stack.adopt(await startEchoVendor(seed, running), (server) => server.stop());

	const subWorkflow = workflow('Two calls', [
		stockNode('Called', 'executeWorkflowTrigger@1.1', { inputSource: 'passthrough' }),
		...SUB_WORKFLOW_PATHS.map((path) =>
			stockNode(path, 'httpRequest@4.2', buildRequest(vendor.url + path)),
		),
	]);
	const environment = {
		credential: await n8n.createCredential('reliabilityPostgres', connectionOf(postgres.url)),
		vendorUrl: vendor.url,
		subWorkflowId: await n8n.publish(subWorkflow),
	};

	async function runCanvas(canvas: Canvas): Promise<CanvasResult> {
		const { scope } = canvas;
		running.set(scope, canvas);
		const firstRequest = vendor.requests.length;
		const firstEffect = vendor.effects.length;
		const workflowId = await n8n.publish(canvas.workflow);
		const acknowledged = await deliverOrders(n8n, canvas);
		const errors = await replayLetters(pool, scope, workflowId).then(
			() => [],
			({ message }: Error) => [`did not settle: ${message}`],
		);
		await n8n.unpublish(workflowId);
		running.delete(scope);

		const stored = await readStore(pool, scope);
		const selectOwn = (requests: VendorRequest[]) =>
			requests.filter((request) => getScope(request) === scope);
		const effects = selectOwn(vendor.effects.slice(firstEffect));
		const requests = selectOwn(vendor.requests.slice(firstRequest)).map(
			(request) =>
				`${request.path} ${JSON.stringify(listRequestItems(request).map(({ id, line }) => [id, line].join(' ')))} ${request.status ?? 'reset'}${effects.includes(request) ? ' effect' : ''}`,
		);
		return {
			canvas,
			stored,
			requests,
			isRefused: isRefused(stored),
			violations: [...errors, ...findViolations(canvas, effects, acknowledged, stored)],
		};
	}

	const results: CanvasResult[] = [];
	const numbers = Array.from({ length: count }, (_, index) => first + index).values();
	const runWorker = async (_: unknown, index: number) => {
		await sleep(index * 100);
		for (const number of numbers) {
			results.push(await runCanvas(generateCanvas(seed, number, environment)));
			if (results.length % 250 === 0)
				console.log(
					`${results.length} of ${count} canvases run, ${results.filter(({ violations }) => violations.length > 0).length} with violations`,
				);
		}
	};
	await Promise.all(Array.from({ length: CONCURRENCY }, runWorker));
	return results.sort((a, b) => a.canvas.number - b.canvas.number);
}
