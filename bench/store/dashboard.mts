import assert from 'node:assert/strict';
import { ourNode, workflow } from '../../scripts/runtime/workflow.mts';
import type { Row } from '../report.mts';
import type { Rig } from '../rig.mts';
import { timed } from '../samples.mts';
import { SCHEMAS, onBoth, rowOf } from './compare.mts';

const PAGES = [
	{ name: 'overview', query: 'overview' },
	{ name: 'letters', query: 'letters' },
	{ name: 'one letter', query: 'letter&id=500' },
	{ name: 'keys', query: 'keys' },
	{ name: 'the count before a bulk action', query: 'confirm&do=replay', counts: true },
	{ name: 'metrics', query: 'metrics', counts: true },
];

export async function dashboard(rig: Rig) {
	const server = await rig.server();
	const login = { user: 'bench', password: crypto.randomUUID() };
	for (const schema of SCHEMAS) {
		const credentials = [
			await server.createCredential('reliabilityPostgres', { ...rig.connection, schema }),
			await server.createCredential('httpBasicAuth', login),
		];
		const node = ourNode('Dashboard', 'reliabilityDashboard', { path: schema }, { credentials });
		await server.publish(workflow(schema, [node]));
	}
	const headers = { authorization: `Basic ${btoa(`${login.user}:${login.password}`)}` };
	const rows: Row[] = [];
	for (const { name, query, counts } of PAGES) {
		const samples = await onBoth(rig.rounds(15), (schema) =>
			timed(async () => {
				const response = await fetch(`${server.webhookUrl(schema)}?page=${query}`, { headers });
				assert.equal(response.status, 200);
				assert.match(await response.text(), /orders-\d/);
			}),
		);
		rows.push(rowOf(`Dashboard, ${name}`, samples, counts));
	}
	await server.reset();
	return rows;
}
