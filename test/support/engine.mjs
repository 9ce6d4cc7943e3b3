import { randomUUID } from 'node:crypto';
import { ExecutionLifecycleHooks, WorkflowExecute } from 'n8n-core';
import { Workflow, createRunExecutionData } from 'n8n-workflow';
import { connectionsOf } from '../../scripts/runtime/workflow.mts';

const PACKAGE = 'n8n-nodes-reliability';
const modules = import.meta.glob('../../nodes/*/*.node.ts', { eager: true });

/** This package's nodes by their short type name, such as `idempotencyKey`. */
export const ourNodes = Object.fromEntries(
	Object.values(modules)
		.flatMap((module) => Object.values(module))
		.map((NodeClass) => new NodeClass())
		.map((node) => [node.description.name, node]),
);

/**
 * A node of this package. `settings` holds n8n's node settings, such as `onError`. It gets every
 * credential that it declares, unless `settings.credentials` says otherwise.
 */
export function node(name, type, parameters = {}, settings = {}) {
	const declared = ourNodes[type].description.credentials ?? [];
	const credentials = Object.fromEntries(
		declared.map((c) => [c.name, { id: c.name, name: c.name }]),
	);
	const implementation = ourNodes[type];
	return { name, type: `${PACKAGE}.${type}`, parameters, credentials, implementation, ...settings };
}

/**
 * A node that stands for someone else's. `execute(items, context)` returns its outputs. Without a `type`
 * setting, the analyzer does not know it and takes it for an effect.
 */
export function step(name, execute, { parameters = {}, outputs = 1, ...settings } = {}) {
	const description = {
		name,
		version: 1,
		group: ['transform'],
		inputs: ['main'],
		outputs: Array(outputs).fill('main'),
		properties: Object.keys(parameters).map((key) => ({ name: key, type: 'string', default: '' })),
	};
	const implementation = {
		description,
		async execute() {
			return await execute(this.getInputData(), this);
		},
	};
	return { name, type: `test.${name}`, parameters, implementation, ...settings };
}

/** A step that the analyzer takes for one of n8n's own nodes, such as `set`. */
export function stockStep(name, type, execute = (items) => [items], settings = {}) {
	return step(name, execute, { type: `n8n-nodes-base.${type}`, ...settings });
}

/** Builds what n8n's engine needs. The nodes follow a `Start` node, in a chain unless `wires` is given. */
export function prepare({ nodes, wires, credentials = {}, mode = 'trigger', ...options }) {
	const start = { ...step('Start', (items) => [items]), ...options.start };
	const all = [start, ...nodes];
	// Several steps can stand for one type of n8n's, so each gets a version of its own.
	for (const [index, each] of all.entries()) {
		if (!each.type.startsWith(PACKAGE))
			all[index] = { ...each, typeVersion: (each.typeVersion ?? 1) + index / 1e6 };
	}
	const types = new Map(
		all.map((each) => [`${each.type} ${each.typeVersion ?? 1}`, each.implementation]),
	);
	const chain = nodes.map((each, at) => `${all[at].name} > ${each.name}`);
	const workflow = new Workflow({
		id: options.workflowId ?? 'workflow-1',
		name: options.workflowName ?? 'Orders',
		active: true,
		nodes: all.map(({ implementation, ...each }, at) => ({
			id: each.name,
			typeVersion: 1,
			position: [0, at * 100],
			...each,
		})),
		connections: connectionsOf(wires ?? chain),
		nodeTypes: {
			getByNameAndVersion: (type, version) => types.get(`${type} ${version}`),
			getKnownTypes: () => ({}),
		},
		settings: { executionOrder: 'v1', timezone: 'UTC', ...options.settings },
	});
	const executionId = options.executionId ?? randomUUID();
	const hooks = new ExecutionLifecycleHooks(mode, executionId, { id: workflow.id });
	const additionalData = {
		executionId,
		hooks,
		instanceBaseUrl: 'http://127.0.0.1:5678/',
		webhookWaitingBaseUrl: 'http://127.0.0.1:5678/webhook-waiting',
		formWaitingBaseUrl: 'http://127.0.0.1:5678/form-waiting',
		credentialsHelper: {
			getDecrypted: async (_data, _reference, type) => credentials[type],
			isCredentialUsableByNode: () => true,
		},
		...options.additionalData,
	};
	return { workflow, additionalData, mode };
}

async function drive(prepared, data, options) {
	const { workflow, additionalData, mode } = prepared;
	const responses = [];
	additionalData.hooks.addHandler('sendResponse', (response) => responses.push(response));
	const running = new WorkflowExecute(additionalData, mode, data).processRunExecutionData(workflow);
	options.onStart?.(running);
	const result = await running;
	const { runData, error } = result.data.resultData;
	/** The items of one output, over all runs of the node. */
	const items = (name, output = 0) =>
		(runData[name] ?? []).flatMap((task) => task.data?.main?.[output] ?? []);
	return {
		result,
		runData,
		error,
		responses,
		executionId: additionalData.executionId,
		items,
		json: (name, output) => items(name, output).map((item) => item.json),
		hints: (name) =>
			(runData[name] ?? []).flatMap((task) => task.hints ?? []).map((h) => h.message),
		resume: () => resume({ ...options, executionId: additionalData.executionId }, result.data),
	};
}

/** Continues after a stored wait, from data that went through JSON as it does in n8n. */
export function resume(options, data) {
	return drive(prepare(options), JSON.parse(JSON.stringify(data)), options);
}

/** Runs a workflow in n8n's own engine. `input` is a list of JSON objects, or `items` whole items. */
export function run(options) {
	const prepared = prepare(options);
	const items = options.items ?? (options.input ?? [{}]).map((json) => ({ json }));
	const first = { node: prepared.workflow.getNode('Start'), data: { main: [items] }, source: null };
	const data = createRunExecutionData({ executionData: { nodeExecutionStack: [first] } });
	return drive(prepared, data, options);
}

/** Every combination of the node settings that change how the engine routes items. */
export const everySetting = [
	'stopWorkflow',
	'continueRegularOutput',
	'continueErrorOutput',
].flatMap((onError) =>
	[false, true].flatMap((alwaysOutputData) =>
		[false, true].map((retryOnFail) => ({
			onError,
			alwaysOutputData,
			retryOnFail,
			maxTries: 2,
			waitBetweenTries: 1,
		})),
	),
);
