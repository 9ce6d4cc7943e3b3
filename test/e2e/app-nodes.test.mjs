import { globSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scratchFolder } from '../../scripts/runtime/children.mts';
import { connectionOf, privateN8n, startVendor, stockNode, until } from '../support/n8n.mjs';
import { REJECTED, createOrders, createScenario } from '../support/scenario.mjs';

/** Chooses the reply of the service that app nodes reach. Each test sets its own. */
let answerApp;
const app = await startVendor({ decide: (request) => answerApp(request) });
const storageDirectory = scratchFolder('storage');
const n8n = await privateN8n({
	env: {
		NODE_OPTIONS: `--max-old-space-size=1024 --require ${join(import.meta.dirname, '../support/n8n-preload.cjs')}`,
		TEST_VENDOR_PORT: new URL(app.url).port,
		NODES_EXCLUDE: '[]',
		N8N_STORAGE_PATH: storageDirectory,
	},
});

const INTAKE = 'Webhook > Split > Claim';
const RETRY_LOOP = [`${INTAKE} > Call > Confirm`, 'Call:1 > Backoff > Call', 'Backoff:1 > Write'];
const WAITS_FOR_PERSON = { status: 'pending', class: 'unknown', next_try_at: null };
const byId = (value) => ({ __rl: true, mode: 'id', value });

const createAppNode = async (type, parameters, credentialType, data) =>
	stockNode('Call', type, parameters, {
		onError: 'continueErrorOutput',
		credentials: [await n8n.createCredential(credentialType, data)],
	});

describe('a write before a rejected call stops its replay', () => {
	async function createQueryNode({ store }, query) {
		const credentials = [
			await n8n.createCredential('postgres', connectionOf(process.env.TEST_DATABASE_URL)),
		];
		await store.sql(
			`CREATE SCHEMA IF NOT EXISTS ${store.schema}_app; CREATE FUNCTION ${store.schema}_app.debit(text) RETURNS int LANGUAGE sql AS 'SELECT 1'`,
		);
		const parameters = {
			operation: 'executeQuery',
			query: query.replace('$app', `${store.schema}_app`),
			options: { queryReplacement: '={{ $json.id }}' },
		};
		return stockNode('Before', 'postgres@2.6', parameters, { credentials });
	}

	async function createDataTableNode() {
		const { id: projectId } = await n8n.rest('GET', '/projects/personal');
		const { id } = await n8n.rest('POST', `/projects/${projectId}/data-tables`, {
			name: 'ledger',
			columns: [{ name: 'amount', type: 'number' }],
		});
		return stockNode('Before', 'dataTable', {
			operation: 'insert',
			dataTableId: byId(id),
			columns: { mappingMode: 'defineBelow', value: { amount: 1 } },
		});
	}

	test.for([
		[
			'SELECT debit($1)',
			(scenario) => createQueryNode(scenario, 'SELECT $app.debit($1)'),
			'unknown',
		],
		['a Data Table insert', createDataTableNode, 'unknown'],
		[
			'Execute Command',
			() => stockNode('Before', 'executeCommand', { command: 'true' }),
			'unknown',
		],
		[
			'Code that calls a helper',
			({ nodes, vendor }) =>
				nodes.code(
					`await this.helpers.httpRequest({ method: 'POST', url: '${vendor.url}/other' }); return items;`,
					{ name: 'Before' },
				),
			'unknown',
		],
		[
			'a plain SELECT, which is no write',
			(scenario) => createQueryNode(scenario, 'SELECT lower($1) AS id'),
			'transient',
		],
	])('%s', async ([, createNode, expected]) => {
		const scenario = await createScenario(n8n, {
			decide: ({ path }) => (path === '/charges' ? REJECTED : 'ok'),
		});
		const { nodes } = scenario;
		await scenario.publish(
			[nodes.claim(), await createNode(scenario), nodes.call(), nodes.confirm(), nodes.write()],
			[`${INTAKE} > Before > Call > Confirm`, 'Call:1 > Write'],
		);
		await scenario.deliver(createOrders('a'));
		expect(await scenario.getLetters()).toMatchObject([{ class: expected, status_code: 429 }]);
	});

	test("MongoDB's findOneAndUpdate", async () => {
		// No MongoDB runs here, so the node is pinned. Only an effect that is pinned keeps Confirm from confirming.
		for (const [operation, state] of [
			['findOneAndUpdate', 'released'],
			['find', 'confirmed'],
		]) {
			const scenario = await createScenario(n8n);
			const { nodes } = scenario;
			const before = stockNode('Before', 'mongoDb@1.2', { operation, collection: 'accounts' });
			await scenario.runInEditor(
				[nodes.claim(), before, nodes.confirm()],
				['Start > Claim > Before > Confirm'],
				createOrders('a'),
				{ Before: [{ json: { n: 1 } }] },
			);
			expect(await scenario.getKeys()).toEqual({ a: state });
		}
	});
});

test('Google Sheets Append is not repeated after a reset, although it sends a PUT', async () => {
	const scenario = await createScenario(n8n);
	const { nodes } = scenario;
	const sheet = {
		sheets: [{ properties: { sheetId: 0, title: 'Orders' } }],
		values: [['id', 'amount']],
	};
	answerApp = ({ method }) =>
		method === 'PUT' ? 'reset-after-write' : { write: false, body: sheet };
	const parameters = {
		operation: 'append',
		documentId: byId('document'),
		sheetName: byId('0'),
		columns: { mappingMode: 'autoMapInputData', value: {} },
		options: { handlingExtraData: 'ignoreIt' },
	};
	const token = {
		clientId: 'a',
		clientSecret: 'b',
		oauthTokenData: { access_token: 'FAKE-token' },
	};
	const call = await createAppNode('googleSheets@4.6', parameters, 'googleSheetsOAuth2Api', token);
	await scenario.publish(
		[nodes.claim(), call, nodes.confirm(), nodes.backoff(), nodes.write()],
		RETRY_LOOP,
	);
	await scenario.deliver(createOrders('a'));
	expect(app.effects.filter(({ method }) => method === 'PUT')).toHaveLength(1);
	expect(await scenario.getLetters()).toMatchObject([WAITS_FOR_PERSON]);
});

describe.each([
	[
		'Slack',
		'slack@2.3',
		{
			select: 'channel',
			channelId: byId('C0123456789'),
			text: '={{ $json.id }}',
			otherOptions: { includeLinkToWorkflow: false },
		},
		'slackApi',
		({ text }) => text,
	],
	[
		'Airtable',
		'airtable@2.1',
		{
			operation: 'create',
			base: byId('appBase0000000000'),
			table: byId('tblTable000000000'),
			columns: { mappingMode: 'defineBelow', value: { id: '={{ $json.id }}' } },
		},
		'airtableTokenApi',
		({ fields }) => fields.id,
	],
])(
	'one 429 in a batch for %s, whose error items have no pairing',
	(_, type, parameters, credentialType, getOrderId) => {
		test.for([
			['with Claim', [`${INTAKE} > Call > Confirm`]],
			['without Claim', ['Webhook > Split > Call']],
		])('gives a letter with the real item %s', async ([, chains]) => {
			const scenario = await createScenario(n8n);
			const { nodes } = scenario;
			answerApp = ({ body }) =>
				getOrderId(body) === 'b' ? REJECTED : { write: true, body: { ok: true, id: 'created' } };
			const call = await createAppNode(type, parameters, credentialType, {
				accessToken: 'FAKE-token',
			});
			await scenario.publish(
				[nodes.claim(), call, nodes.confirm(), nodes.write()],
				[...chains, 'Call:1 > Write'],
			);
			await scenario.deliver(createOrders('a', 'b', 'c'));
			expect(await scenario.getLetters()).toMatchObject([
				{ payload: { id: 'b', amount: 101 }, class: 'transient' },
			]);
		});
	},
);

describe('an AI Agent that makes a tool call', () => {
	/** A model that calls the tool once, and then gives `secondReply`. */
	async function publishAgent(scenario, secondReply, list, chains) {
		const createCompletion = (message) => ({
			write: false,
			body: {
				id: 'completion',
				choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: 'stop' }],
			},
		});
		const toolCall = {
			id: 'call_1',
			type: 'function',
			function: { name: 'Tool', arguments: '{}' },
		};
		const model = await startVendor({
			decide: ({ body }) =>
				body.messages.some(({ role }) => role === 'tool')
					? (secondReply ?? createCompletion({ content: 'Done' }))
					: createCompletion({ content: null, tool_calls: [toolCall] }),
		});
		const createAiNode = (name, type, typeVersion, parameters, settings) => ({
			...stockNode(name, 'ai', parameters, settings),
			type: `@n8n/n8n-nodes-langchain.${type}`,
			typeVersion,
		});
		const credentials = [
			await n8n.createCredential('openAiApi', { apiKey: 'FAKE-key', url: model.url }),
		];
		const flow = scenario.buildWorkflow(
			[
				...list,
				createAiNode(
					'Call',
					'agent',
					3.1,
					{ promptType: 'define', text: '={{ $json.id }}' },
					{ onError: 'continueErrorOutput' },
				),
				createAiNode(
					'Model',
					'lmChatOpenAi',
					1.2,
					{ model: byId('mock'), options: { maxRetries: 0 } },
					{ credentials },
				),
				stockNode('Tool', 'httpRequestTool@4.2', {
					method: 'POST',
					url: `${scenario.vendor.url}/charges`,
				}),
			],
			chains,
		);
		for (const [name, type] of [
			['Model', 'ai_languageModel'],
			['Tool', 'ai_tool'],
		])
			flow.connections[name] = { [type]: [[{ node: 'Call', type, index: 0 }]] };
		return await n8n.publish(flow);
	}

	test("confirms its own item when it is fed from If's second output", async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		const id = await publishAgent(
			scenario,
			undefined,
			[nodes.claim(), nodes.if('$json.id === "a"'), nodes.confirm()],
			[`${INTAKE} > If:1 > Call > Confirm`],
		);
		await scenario.deliver(createOrders('a', 'b'));
		await n8n.idle(id);
		expect([vendor.effects.length, await scenario.getKeys()]).toEqual([
			1,
			{ a: 'released', b: 'confirmed' },
		]);
	});

	test('is not retried when its model is then rate limited', async () => {
		const scenario = await createScenario(n8n);
		const { nodes, vendor } = scenario;
		const id = await publishAgent(
			scenario,
			REJECTED,
			[nodes.claim(), nodes.confirm(), nodes.backoff(), nodes.write()],
			RETRY_LOOP,
		);
		await scenario.deliver(createOrders('a'));
		await n8n.idle(id);
		expect([vendor.effects.length, await scenario.getLetters()]).toMatchObject([
			1,
			[{ ...WAITS_FOR_PERSON, payload: { id: 'a' } }],
		]);
	});
});

describe('files', () => {
	const createDownload = ({ url }) =>
		stockNode('Download', 'httpRequest@4.2', {
			url: `${url}/file`,
			options: {
				response: { response: { responseFormat: 'file' } },
				batching: { batch: { batchSize: 1, batchInterval: 20 } },
			},
		});

	test(
		'Claim of 80 files of 10 MiB passes with a heap of 1 GiB',
		{ timeout: 240_000 },
		async () => {
			const body = 'x'.repeat(10 * 2 ** 20);
			const scenario = await createScenario(n8n, { decide: () => ({ write: false, body }) });
			const { nodes, vendor, store } = scenario;
			const id = await scenario.publish(
				[createDownload(vendor), nodes.claim(), nodes.write()],
				['Webhook > Split > Download > Claim > Write'],
			);
			const orders = Array.from({ length: 80 }, (_, index) => ({ id: index }));
			await fetch(n8n.webhookUrl(scenario.path), {
				method: 'POST',
				headers: { 'content-type': 'application/json' },
				body: JSON.stringify({ orders }),
			});
			await n8n.idle(id, 200_000);
			expect(
				await store.sql('SELECT FROM reliability_letters WHERE octet_length(files) > $1', [
					body.length,
				]),
			).toHaveLength(80);
		},
	);

	test('an error workflow that cannot read them writes a letter that says so', async () => {
		const scenario = await createScenario(n8n, {
			decide: ({ path }) => (path === '/file' ? 'ok' : REJECTED),
		});
		const { nodes, vendor } = scenario;
		const errorWorkflow = await scenario.publish(
			[stockNode('Error', 'errorTrigger'), nodes.wait(3), nodes.write()],
			['Error > Wait > Write'],
		);
		const id = await scenario.publish(
			[createDownload(vendor), nodes.call({}, { onError: 'stopWorkflow' })],
			['Webhook > Split > Download > Call'],
			{ settings: { errorWorkflow } },
		);
		const delivery = scenario.deliver(createOrders('a'));
		// n8n 3 denies the read. On this n8n, the files are removed instead.
		await until('the failed call', () => vendor.requests.length === 2);
		for (const directory of globSync(join(storageDirectory, 'workflows', id)))
			rmSync(directory, { recursive: true });
		await delivery;
		await until(
			'the error workflow',
			async () => (await n8n.executions(errorWorkflow, 'success')).length,
		);
		expect(await scenario.getLetters()).toMatchObject([
			{
				payload: { id: 'a' },
				files: null,
				reason: 'files_missing',
				next_try_at: null,
				message: expect.stringContaining('files are missing'),
			},
		]);
	});
});
