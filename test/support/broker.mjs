// Each test file has a process of its own. What files share (the installed package and two n8n
// instances) lives in vitest's main process, starts on first use, and is reached through here.
import { randomUUID } from 'node:crypto';
import { createServer, request } from 'node:http';
import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { createDatabase } from '../../scripts/runtime/database.mts';
import { startN8n } from '../../scripts/runtime/n8n.mts';
import { installPackage } from '../../scripts/runtime/package.mts';
import { HOST, listen } from '../../scripts/runtime/ports.mts';
import { step } from '../../scripts/runtime/progress.mts';

const WORKERS = { regular: 0, queue: 2 };

export async function startBroker(serverUrl) {
	const cleanup = new AsyncDisposableStack();
	const instances = new Map();
	let installed;
	const nodesFolder = () => (installed ??= installPackage());

	async function start(mode) {
		const workers = WORKERS[mode];
		if (workers === undefined) throw new Error(`The modes are regular and queue, not ${mode}`);
		const options = { workers, nodesFolder: await nodesFolder() };
		const database = await createDatabase(serverUrl, 'n8n');
		cleanup.defer(database.drop);
		const n8n = await step(`Starting n8n in ${mode} mode`, () =>
			startN8n({ ...options, databaseUrl: database.url }),
		);
		cleanup.defer(n8n.close);
		return n8n;
	}
	const instance = (mode) => instances.getOrInsertComputed(mode, start);
	const processesOf = (n8n) => [n8n.main, ...n8n.workers];

	const calls = {
		nodesFolder,
		async open(mode) {
			const n8n = await instance(mode);
			return { session: n8n.session, workers: n8n.workers.length };
		},
		/** Leaves the instance as the next file expects it, whatever this one killed or published. */
		async release(mode) {
			const n8n = await instance(mode);
			await Promise.all(processesOf(n8n).map((each) => each.start()));
			await n8n.reset();
		},
		control: async (mode, index, action) => processesOf(await instance(mode))[index][action](),
	};

	const path = `/${randomUUID()}`;
	const server = createServer(async (incoming, response) => {
		if (incoming.url !== path) return response.writeHead(404).end();
		try {
			const [name, ...args] = await json(incoming);
			response.end(JSON.stringify({ value: await calls[name](...args) }));
		} catch (error) {
			response.end(JSON.stringify({ error: error.message }));
		}
	});
	const port = await listen(server.unref());
	return { url: `http://${HOST}:${port}${path}`, close: () => cleanup.disposeAsync() };
}

export async function askBroker(...call) {
	// fetch gives up after five minutes, and a first install of n8n may take longer.
	const outgoing = request(process.env.TEST_BROKER_URL, { method: 'POST', agent: false });
	const [response] = await once(outgoing.end(JSON.stringify(call)), 'response');
	const { value, error } = await json(response);
	if (error) throw new Error(error);
	return value;
}
