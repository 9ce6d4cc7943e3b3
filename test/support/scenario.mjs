import { randomUUID } from 'node:crypto';
import { buildCondition } from '../../scripts/canvases/builder.mts';
import { createStore, ourNode, startVendor, stockNode, until, workflow } from './n8n.mjs';

export const REJECTED = { write: false, status: 429, body: { message: 'Too many requests' } };

export const createOrders = (...ids) => ids.map((id, index) => ({ id, amount: 100 + index }));

/** Turns `'A > B:1 > C'` into single wires. An index is an output, except on the last node, where it is an input. */
function expandChain(chain) {
	const names = chain.split(' > ');
	return names
		.slice(1)
		.map(
			(name, index) => `${names[index]} > ${index + 2 < names.length ? name.split(':')[0] : name}`,
		);
}

/** Builders for the nodes of a test canvas. Each has a default name, which `settings.name` replaces. */
function createNodeBuilders({ credential }, vendor, path) {
	const addOwn = (name, type, parameters, settings) =>
		ourNode(name, type, parameters, { credentials: [credential], ...settings });
	return {
		own: addOwn,
		webhook: (parameters, settings) =>
			stockNode('Webhook', 'webhook@2.1', { httpMethod: 'POST', path, ...parameters }, settings),
		split: (field = 'body.orders', settings) =>
			stockNode('Split', 'splitOut', { fieldToSplitOut: field }, settings),
		claim: (parameters, settings) =>
			addOwn(
				'Claim',
				'idempotencyKey',
				{ operation: 'claim', scope: 'charge', keyFields: 'id', ...parameters },
				settings,
			),
		confirm: (parameters, settings) =>
			addOwn('Confirm', 'idempotencyKey', { operation: 'confirm', ...parameters }, settings),
		write: (parameters, settings) => addOwn('Write', 'deadLetterWrite', parameters, settings),
		replay: (parameters, settings) =>
			addOwn('Replay', 'deadLetterTrigger', { queue: 'charge', ...parameters }, settings),
		check: (parameters) =>
			addOwn('Check', 'circuitBreaker', { operation: 'check', circuit: 'payments', ...parameters }),
		record: () => addOwn('Record', 'circuitBreaker', { operation: 'record' }),
		backoff: (parameters) =>
			ourNode('Backoff', 'backoffWait', { firstDelaySeconds: 0.01, ...parameters }),
		/** A POST to the vendor with its error output on. `body` is an expression. */
		call(
			{
				path = '/charges',
				body = '{ id: $json.id, amount: $json.amount }',
				sendsKey,
				...parameters
			} = {},
			settings,
		) {
			const header = { name: 'Idempotency-Key', value: '={{ $json.idempotency.key }}' };
			const request = {
				method: 'POST',
				url: vendor.url + path,
				sendBody: true,
				specifyBody: 'json',
				jsonBody: `={{ ${body} }}`,
				...(sendsKey && { sendHeaders: true, headerParameters: { parameters: [header] } }),
				...parameters,
			};
			return stockNode('Call', 'httpRequest@4.2', request, {
				onError: 'continueErrorOutput',
				...settings,
			});
		},
		set: (expression, settings) =>
			stockNode('Set', 'set@3.4', { mode: 'raw', jsonOutput: `={{ ${expression} }}` }, settings),
		code: (jsCode, settings) => stockNode('Code', 'code@2', { jsCode }, settings),
		if: (expression) => stockNode('If', 'if@2.2', buildCondition(expression)),
		filter: (expression) => stockNode('Filter', 'filter@2.2', buildCondition(expression)),
		loop: () => stockNode('Loop', 'splitInBatches@3', { batchSize: 1 }),
		wait: (amount) => stockNode('Wait', 'wait@1.1', { amount, unit: 'seconds' }),
	};
}

/** A store, a vendor and a webhook path of their own in a running n8n. The vendor ignores keys by default. */
export async function createScenario(
	n8n,
	{ vendor: sharedVendor, databaseUrl, ...vendorOptions } = {},
) {
	const store = await createStore(n8n, databaseUrl);
	const vendor = sharedVendor ?? (await startVendor({ honoursKeys: false, ...vendorOptions }));
	const path = randomUUID();
	const nodes = createNodeBuilders(store, vendor, path);
	const workflowIds = [];

	/** A workflow of `list`. Webhook and Split are added if `chains` names them and `list` has none. */
	function buildWorkflow(list, chains, options) {
		const wires = chains.flatMap(expandChain);
		const isMissing = ({ name }) =>
			wires.some((wire) => wire.startsWith(`${name} >`)) &&
			!list.some((node) => node.name === name);
		const defaults = [nodes.webhook(), nodes.split()].filter(isMissing);
		return workflow(`Scenario ${workflowIds.length + 1}`, [...defaults, ...list], {
			wires,
			...options,
		});
	}

	async function waitUntilIdle() {
		for (const id of workflowIds) await n8n.idle(id);
	}

	/** Posts a body, and returns the status once the execution has ended. */
	async function post(body, { headers, to = path } = {}) {
		const { status } = await fetch(n8n.webhookUrl(to), {
			method: 'POST',
			headers: { 'content-type': 'application/json', ...headers },
			body: JSON.stringify(body),
		});
		await waitUntilIdle();
		return status;
	}

	async function getLetters() {
		const rows = await store.sql('SELECT * FROM reliability_letters ORDER BY business_id, id');
		return rows.map((row) => ({
			...row,
			payload: JSON.parse(row.payload),
			original_payload: JSON.parse(row.original_payload),
		}));
	}

	async function waitForReplays() {
		const countDue = async () =>
			(
				await store.sql(
					`SELECT FROM reliability_letters WHERE status = 'in_progress' OR next_try_at <= now()`,
				)
			).length;
		await until('the due letters to be replayed', async () => (await countDue()) === 0);
		await waitUntilIdle();
	}

	const makeLettersDue = () =>
		store.sql(`UPDATE reliability_letters SET next_try_at = now() WHERE next_try_at IS NOT NULL`);

	/** Runs a Dead Letter Queue operation as a person would, from the editor. */
	async function actOnLetters(parameters) {
		const run = await n8n.runManually(
			workflow('Operator', [
				stockNode('Start', 'manualTrigger'),
				nodes.own('Queue', 'deadLetterQueue', parameters),
			]),
		);
		if (run.error) throw new Error(run.error.message);
		return run.json('Queue');
	}

	return {
		store,
		vendor,
		path,
		nodes,
		buildWorkflow,
		post,
		getLetters,
		actOnLetters,
		makeLettersDue,
		waitForReplays,
		waitUntilIdle,
		async publish(list, chains, options) {
			const id = await n8n.publish(buildWorkflow(list, chains, options));
			workflowIds.push(id);
			return id;
		},
		/** Starts the canvas in the editor, from a Manual Trigger named Start whose output is `items`. */
		startInEditor(list, chains, items, pinData) {
			const pinned = { Start: items.map((json) => ({ json })), ...pinData };
			return n8n.startManually(
				buildWorkflow([stockNode('Start', 'manualTrigger'), ...list], chains, { pinData: pinned }),
				'Start',
			);
		},
		async runInEditor(...args) {
			return n8n.finished(await this.startInEditor(...args));
		},
		deliver: (orders) => post({ orders }),
		/** Lets the time pass after which every scheduled letter is due, and waits for its replay. */
		async replayScheduled() {
			await makeLettersDue();
			await waitForReplays();
		},
		async replayOnRequest(parameters) {
			await actOnLetters({ operation: 'replay', select: 'filter', ...parameters });
			await waitForReplays();
		},
		/** The state of each key, by its business ID. */
		async getKeys() {
			const rows = await store.sql('SELECT business_id, state FROM reliability_keys');
			return Object.fromEntries(rows.map((row) => [row.business_id, row.state]));
		},
		/** The order of each effect on `effectPath`, sorted. */
		getCharged: (effectPath = '/charges') =>
			vendor.effects
				.filter((effect) => effect.path === effectPath)
				.map(({ order }) => order)
				.sort(),
		async getLastExecution(id = workflowIds.at(-1)) {
			return n8n.execution((await n8n.executions(id)).at(-1).id);
		},
	};
}
