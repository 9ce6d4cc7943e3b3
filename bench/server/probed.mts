import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import memoize from 'lodash/memoize.js';
import once from 'lodash/once.js';
import type { INode } from 'n8n-workflow';
import { lastLines, scratchFolder } from '../../scripts/runtime/children.mts';
import type { N8n } from '../../scripts/runtime/n8n.mts';
import { connectionsOf, ourNode, referencesTo, workflow } from '../../scripts/runtime/workflow.mts';
import { SIGNING_SECRET } from '../probe/replies.mts';
import type { Job, Report, Role } from '../probe/StandIn.mts';
import { awaitedWebhook } from '../stock/nodes.mts';

export interface Canvas {
	/** They follow a node named Start, in a chain unless there are wires. */
	nodes: INode[];
	wires?: string[];
	/** What Start puts out. Orders by default. */
	source?: Role;
}

/** The one folder in which the probed n8n lets nodes write. */
export const filesFolder = once(() => scratchFolder('files'));

const STAND_IN_TYPE = 'CUSTOM.standIn';

const playing = (name: string, role: Role): INode => ({
	...ourNode(name, 'standIn', { role }),
	type: STAND_IN_TYPE,
});

/** Stands for the call to a vendor. */
export const standIn = (name: string, role: Role): INode => ({
	...playing(name, role),
	onError: 'continueRegularOutput',
});

export const isOurs = ({ type }: INode) => type.startsWith('n8n-nodes-reliability.');

/** The settings that put `bench/probe` into an n8n. */
export function probedEnvironment() {
	const folder = scratchFolder('probe');
	const source = JSON.stringify(fileURLToPath(import.meta.resolve('../probe/StandIn.mts')));
	writeFileSync(join(folder, 'StandIn.node.js'), `module.exports = require(${source});`);
	return {
		NODE_OPTIONS: `--max-old-space-size=12000 --import ${import.meta.resolve('../probe/preload.mts')}`,
		N8N_CUSTOM_EXTENSIONS: folder,
		N8N_RESTRICT_FILE_ACCESS_TO: filesFolder(),
	};
}

/** Runs canvases in such an n8n, and tells what each node of the package cost there. */
export async function probed(n8n: N8n, connection: object) {
	const secret = await n8n.createCredential('webhookSigningSecret', { secret: SIGNING_SECRET });
	// With a credential, the package takes a stand-in for an app node that makes one request for each item.
	const vendor = await n8n.createCredential('httpBearerAuth', { token: 'FAKE-token' });
	const storeIn = memoize((schema: string) =>
		n8n.createCredential('reliabilityPostgres', { ...connection, schema }),
	);

	async function publish({ nodes, wires, source = 'orders' }: Canvas, schema: string) {
		const store = await storeIn(schema);
		const bound = nodes.map((node) => {
			if (node.type === STAND_IN_TYPE) return { ...node, credentials: referencesTo([vendor]) };
			if (!isOurs(node) || node.type.endsWith('.backoffWait')) return node;
			const credential = node.type.endsWith('.verifyWebhookSignature') ? secret : store;
			return { ...node, credentials: referencesTo([credential]) };
		});
		const path = crypto.randomUUID();
		const webhook = awaitedWebhook(path, 'firstEntryJson');
		const flow = workflow(path, [webhook, playing('Start', source), ...bound], {
			wires,
			settings: { saveDataSuccessExecution: 'none', saveDataErrorExecution: 'none' },
		});
		// The lowest branch runs last.
		flow.nodes.push({ ...playing('Report', 'report'), position: [0, flow.nodes.length * 100] });
		Object.assign(flow.connections, connectionsOf(['Webhook > Start', 'Webhook > Report']));
		const id = await n8n.publish(flow);

		return {
			async run(job: Job) {
				const response = await fetch(n8n.webhookUrl(path), {
					method: 'POST',
					headers: { 'content-type': 'application/json' },
					body: JSON.stringify(job),
				});
				if (!response.ok) assert.fail(`The execution failed:\n${lastLines(n8n.main.log())}`);
				return (await response.json()) as Report;
			},
			[Symbol.asyncDispose]: () => n8n.unpublish(id),
		};
	}

	return { publish, restart: n8n.main.restart };
}
