// What a test needs to use the packed package in a running n8n. docs/testing.md describes it.
import { randomBytes } from 'node:crypto';
import { connectionOf, createDatabase, query } from '../../scripts/runtime/database.mts';
import { n8nClient } from '../../scripts/runtime/n8n-client.mts';
import { startN8n } from '../../scripts/runtime/n8n.mts';
import { askBroker } from './broker.mjs';
import { fileCleanup } from './file-cleanup.mjs';

export { createSender, newSecret } from '../../scripts/runtime/sender.mts';
export { example, ourNode, stockNode, workflow } from '../../scripts/runtime/workflow.mts';
export * from './servers.mjs';

/** The test run's n8n in `'regular'` or `'queue'` mode. It is reset when the file ends. */
export async function sharedN8n(mode = 'regular') {
	const { session, workers } = await askBroker('open', mode);
	fileCleanup.defer(() => askBroker('release', mode));
	const remote = (index) =>
		Object.fromEntries(
			['start', 'stop', 'kill', 'restart', 'log', 'pid'].map((action) => [
				action,
				() => askBroker('control', mode, index, action),
			]),
		);
	return {
		...n8nClient(session),
		main: remote(0),
		workers: Array.from({ length: workers }, (_, at) => remote(at + 1)),
	};
}

/** An n8n for this file alone, for a test that needs its own `env` or number of `workers`. */
export async function privateN8n(options = {}) {
	const nodesFolder = await askBroker('nodesFolder');
	const database = await createDatabase(process.env.TEST_DATABASE_URL, 'n8n');
	fileCleanup.defer(database.drop);
	const n8n = await startN8n({ databaseUrl: database.url, nodesFolder, ...options });
	fileCleanup.defer(n8n.close);
	return n8n;
}

/** A Reliability Postgres credential in `n8n` on a schema of its own, and `sql` to look inside. */
export async function createStore(n8n, url = process.env.TEST_DATABASE_URL) {
	const schema = `e2e_${randomBytes(6).toString('hex')}`;
	const data = { ...connectionOf(url), schema };
	const inSchema = new URL(url);
	inSchema.searchParams.set('options', `-c search_path=${schema}`);
	return {
		schema,
		data,
		credential: await n8n.createCredential('reliabilityPostgres', data),
		sql: (text, values) => query(inSchema.href, text, values),
	};
}
