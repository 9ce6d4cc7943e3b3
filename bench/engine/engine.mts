import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { createRequire, registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';
import type * as Core from 'n8n-core';
import type * as N8n from 'n8n-workflow';
import { scratchFolder } from '../../scripts/runtime/children.mts';
import { readJson } from '../../scripts/runtime/project.mts';
import { ourNode, workflow } from '../../scripts/runtime/workflow.mts';
import { unavailable } from '../probe/replies.mts';

type Items = N8n.INodeExecutionData[];
type Execute = (this: N8n.IExecuteFunctions) => Promise<Items[]>;
type Node = N8n.INode & { implementation?: N8n.INodeType };

export interface Canvas {
	/** They follow a node named Start, in a chain. */
	nodes: Node[];
	schema: string;
	input?: object[];
	/** Wraps each run of a node of the package. */
	around?: (run: () => Promise<Items[]>) => Promise<Items[]>;
}

/** Stands for someone else's node, and gives each item the JSON that `reply` makes of it. */
export function standIn(name: string, reply: (json: N8n.IDataObject) => object): Node {
	const execute: Execute = function () {
		const replies = this.getInputData().map(({ json, binary }, item) => ({
			json: reply(json) as N8n.IDataObject,
			binary,
			pairedItem: { item },
		}));
		return Promise.resolve([replies]);
	};
	const description = { name, version: 1, inputs: ['main'], outputs: ['main'], properties: [] };
	const implementation = { description, execute } as unknown as N8n.INodeType;
	return { ...ourNode(name, name), type: `standIn.${name}`, implementation };
}

export const failingCall = () => ({
	...standIn('Call', unavailable),
	// The failure of an unknown node type has an unknown outcome, and is not replayed.
	type: 'n8n-nodes-base.httpRequest',
	onError: 'continueRegularOutput' as const,
});

/** Loads n8n's engine as its server does: one CommonJS copy, which the package is given too. */
function loadCore() {
	const require = createRequire(import.meta.url);
	const url = pathToFileURL(require.resolve('n8n-workflow')).href;
	registerHooks({
		resolve: (name, context, next) =>
			name === 'n8n-workflow' ? { url, shortCircuit: true } : next(name, context),
	});
	process.env.N8N_USER_FOLDER = scratchFolder('engine');
	return { ...(require('n8n-core') as typeof Core), n8n: require('n8n-workflow') as typeof N8n };
}

/** Runs the installed package in n8n's engine, in this process. */
export function loadEngine(packageFolder: string, connection: object) {
	const { n8n, ...core } = loadCore();
	const load = createRequire(`${packageFolder}/`);
	const manifest = readJson<{ n8n: { nodes: string[] } }>(packageFolder, 'package.json');
	const ours = new Map(
		manifest.n8n.nodes
			.flatMap((file) =>
				Object.values(load(`./${file}`) as Record<string, new () => N8n.INodeType>),
			)
			.map((NodeClass) => new NodeClass())
			.map((type) => [`n8n-nodes-reliability.${type.description.name}`, type]),
	);

	function prepare({ nodes, schema, around }: Canvas) {
		const all = [standIn('Start', (json) => json), ...nodes];
		const types = new Map(ours);
		for (const [name, type] of around ? ours : []) {
			const execute: Execute = function () {
				return around!(() => (type.execute as Execute).call(this));
			};
			if (type.execute) types.set(name, { ...type, execute });
		}
		for (const { type, implementation } of all) if (implementation) types.set(type, implementation);

		const flow = workflow('Bench', all.map(withCredentials));
		const nodeTypes = {
			getByNameAndVersion: (type: string) => types.get(type),
			getKnownTypes: () => ({}),
		} as N8n.INodeTypes;
		const executionId = randomUUID();
		const additionalData = {
			executionId,
			hooks: new core.ExecutionLifecycleHooks('trigger', executionId, flow as N8n.IWorkflowBase),
			instanceBaseUrl: 'http://127.0.0.1:5678/',
			webhookWaitingBaseUrl: 'http://127.0.0.1:5678/webhook-waiting',
			formWaitingBaseUrl: 'http://127.0.0.1:5678/form-waiting',
			credentialsHelper: {
				getDecrypted: () => ({ ...connection, schema }),
				isCredentialUsableByNode: () => true,
			},
		} as unknown as N8n.IWorkflowExecuteAdditionalData;
		const { connections, settings } = flow;
		const options = { id: 'bench', name: 'Bench', active: true, connections, settings, nodeTypes };
		return { flow: new n8n.Workflow({ ...options, nodes: flow.nodes }), additionalData };
	}

	function withCredentials({ implementation, ...node }: Node): N8n.INode {
		const declared = ours.get(node.type)?.description.credentials ?? [];
		const references = declared.map(({ name }) => [name, { id: name, name }] as const);
		return { ...node, credentials: Object.fromEntries(references) };
	}

	async function run(canvas: Canvas) {
		const { flow, additionalData } = prepare(canvas);
		const items = (canvas.input ?? [{}]).map((json) => ({ json }) as Items[0]);
		const first = { node: flow.getNode('Start')!, data: { main: [items] }, source: null };
		const data = n8n.createRunExecutionData({ executionData: { nodeExecutionStack: [first] } });
		const execution = new core.WorkflowExecute(additionalData, 'trigger', data);
		const { runData, error } = (await execution.processRunExecutionData(flow)).data.resultData;
		assert.ok(!error, `${data.resultData.lastNodeExecuted}: ${error?.message}`);
		return {
			/** The JSON on one output, over all runs of the node. */
			json: (name: string, output = 0) =>
				(runData[name] ?? [])
					.flatMap((task) => task.data?.main?.[output] ?? [])
					.map(({ json }) => json),
		};
	}

	return { run };
}
