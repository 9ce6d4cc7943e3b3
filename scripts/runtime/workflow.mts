import { randomUUID } from 'node:crypto';
import type { IConnections, INode, INodeParameters, IWorkflowSettings } from 'n8n-workflow';
import { ROOT, readJson } from './project.mts';

export interface Workflow {
	name: string;
	nodes: INode[];
	connections: IConnections;
	settings?: IWorkflowSettings;
	pinData?: Record<string, unknown[]>;
}

export interface Credential {
	id: string;
	name: string;
	type: string;
}

type Extras = Partial<Omit<INode, 'credentials'>> & { credentials?: Credential[] };

const reference = ({ id, name, type }: Credential) => [type, { id, name }] as const;

/** A node's `credentials`, as n8n stores them. */
export const referencesTo = (credentials: Credential[]) =>
	Object.fromEntries(credentials.map(reference));

function node(name: string, type: string, parameters: INodeParameters, extras: Extras): INode {
	const { credentials = [], ...rest } = extras;
	return {
		id: randomUUID(),
		// Without one, n8n puts the workflow's ID and the node's name in a webhook's path.
		webhookId: randomUUID(),
		name,
		type,
		typeVersion: 1,
		position: [0, 0],
		parameters,
		credentials: referencesTo(credentials),
		...rest,
	};
}

/** A node of this package, by its short type name. */
export const ourNode = (name: string, type: string, parameters = {}, extras: Extras = {}) =>
	node(name, `n8n-nodes-reliability.${type}`, parameters, extras);

/** One of n8n's own nodes, such as `stockNode('Call', 'httpRequest@4.2', { url })`. */
export function stockNode(name: string, versioned: string, parameters = {}, extras: Extras = {}) {
	const [type, version = 1] = versioned.split('@');
	const typeVersion = Number(version);
	return node(name, `n8n-nodes-base.${type}`, parameters, { typeVersion, ...extras });
}

/** Turns wires such as `'Claim:1 > Next'` into n8n's connections. The default output is 0. */
export function connectionsOf(wires: string[]) {
	const connections: IConnections = {};
	for (const wire of wires) {
		const [from, to] = wire.split(' > ').map((end) => end.split(':'));
		const [source = '', output = 0] = from!;
		const [target = '', input = 0] = to!;
		const outputs = (connections[source] ??= { main: [] }).main!;
		while (outputs.length <= Number(output)) outputs.push([]);
		outputs[Number(output)]!.push({ node: target, type: 'main', index: Number(input) });
	}
	return connections;
}

/** A workflow whose nodes form a chain, unless `wires` is given. */
export function workflow(
	name: string,
	nodes: INode[],
	{ wires, ...rest }: { wires?: string[] } & Partial<Workflow> = {},
): Workflow {
	const chain = nodes.slice(1).map((each, at) => `${nodes[at]!.name} > ${each.name}`);
	return {
		name,
		// n8n runs branches from the top of the canvas down, so earlier nodes sit higher.
		nodes: nodes.map((each, at) => ({ ...each, position: [at * 200, at * 100] })),
		connections: connectionsOf(wires ?? chain),
		...rest,
		settings: { executionOrder: 'v1', ...rest.settings },
	};
}

export interface Bindings {
	/** Each replaces every reference to a credential of its type. */
	credentials?: Credential[];
	/** Replaces the scheme, host and port of every HTTP Request node's URL. */
	vendorUrl?: string;
}

/** Reads `examples/NAME.json` and binds it to real credentials and a mock vendor. */
export function example(file: string, { credentials = [], vendorUrl }: Bindings = {}): Workflow {
	const { name, nodes, connections, settings } = readJson<Workflow>(
		ROOT,
		'examples',
		`${file}.json`,
	);
	const byType = new Map(credentials.map(reference));
	for (const each of nodes) {
		for (const type of Object.keys(each.credentials ?? {})) {
			const credential = byType.get(type);
			if (!credential) throw new Error(`"${each.name}" in ${file}.json needs a ${type} credential`);
			each.credentials![type] = credential;
		}
		if (each.type === 'n8n-nodes-base.httpRequest' && vendorUrl) {
			const url = each.parameters.url as string;
			each.parameters.url = url.replace(/^(=?)https?:\/\/[^/]+/, `$1${vendorUrl}`);
		}
	}
	return { name, nodes, connections, settings };
}
