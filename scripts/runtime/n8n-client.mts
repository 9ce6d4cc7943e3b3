import { randomUUID } from 'node:crypto';
import type { ExecutionStatus, IRunExecutionData } from 'n8n-workflow';
import { until } from './until.mts';
import { example, type Bindings, type Credential, type Workflow } from './workflow.mts';

/** All that it takes to use an n8n as its owner. It is plain data, so processes can share it. */
export interface Session {
	url: string;
	login: { email: string; password: string };
	cookie: string;
	/** For n8n's public API, in the `X-N8N-API-KEY` header. */
	apiKey: string;
}

interface Summary {
	id: string;
	status: ExecutionStatus;
	mode: string;
	waitTill: string | null;
}

interface Publication {
	status: 'in_progress' | 'published' | 'partial' | 'failed' | 'not_published';
	triggers: { errorMessage: string | null }[];
}

const UNFINISHED: ExecutionStatus[] = ['new', 'running', 'waiting'];

async function send(url: string, method: string, headers: object, body?: unknown) {
	const response = await fetch(url, {
		method,
		headers: { 'content-type': 'application/json', ...headers },
		body: JSON.stringify(body),
	});
	if (!response.ok) {
		throw new Error(
			`n8n answered ${method} ${url} with ${response.status} ${await response.text()}`,
		);
	}
	return response;
}

/** Calls the API that n8n's editor uses. `path` follows `/rest`. */
const restOf =
	(url: string, cookie: string) =>
	async <T,>(method: string, path: string, body?: unknown) => {
		const response = await send(`${url}/rest${path}`, method, { cookie }, body);
		return ((await response.json()) as { data: T }).data;
	};

export async function setUpOwner(url: string): Promise<Session> {
	// n8n asks for a capital letter and a digit.
	const login = { email: 'owner@example.com', password: `R1-${randomUUID().slice(-12)}` };
	const owner = { ...login, firstName: 'Demo', lastName: 'Owner' };
	const response = await send(`${url}/rest/owner/setup`, 'POST', {}, owner);
	const cookie = response.headers.getSetCookie()[0]!.split(';')[0]!;
	const rest = restOf(url, cookie);
	const { rawApiKey } = await rest<{ rawApiKey: string }>('POST', '/api-keys', {
		label: 'Owner',
		expiresAt: null,
		scopes: await rest('GET', '/api-keys/scopes'),
	});
	return { url, login, cookie, apiKey: rawApiKey };
}

export function n8nClient(session: Session) {
	const { url, cookie, apiKey } = session;
	const rest = restOf(url, cookie);

	async function createCredential(type: string, data: object, name = type): Promise<Credential> {
		const { id } = await rest<{ id: string }>('POST', '/credentials', { name, type, data });
		return { id, name, type };
	}

	/** Presses the test button of a new credential. */
	async function testCredential(type: string, data: object) {
		const credentials = { ...(await createCredential(type, data)), data };
		return rest<{ status: 'OK' | 'Error'; message: string }>('POST', '/credentials/test', {
			credentials,
		});
	}

	const create = async (workflow: Workflow) =>
		(await rest<{ id: string }>('POST', '/workflows', workflow)).id;

	// n8n starts and stops triggers after it has answered the request to do so.
	const publication = (id: string) =>
		until(`the triggers of workflow ${id}`, async () => {
			const state = await rest<Publication>('GET', `/workflows/${id}/publication-status`);
			return state.status !== 'in_progress' && state;
		});

	/** Publishes a new workflow, or a saved one by its ID. Returns the ID once its triggers run. */
	async function publish(workflow: Workflow | string) {
		const id = typeof workflow === 'string' ? workflow : await create(workflow);
		const { versionId } = await rest<{ versionId: string }>('GET', `/workflows/${id}`);
		await rest('POST', `/workflows/${id}/activate`, { versionId });
		const faults = (await publication(id)).triggers.flatMap((each) => each.errorMessage ?? []);
		if (faults.length > 0) throw new Error(`A trigger did not start: ${faults.join('; ')}`);
		return id;
	}

	async function unpublish(id: string) {
		await rest('POST', `/workflows/${id}/deactivate`, {});
		await publication(id);
	}

	// Unlike the editor's API, the public one gives run data as plain JSON and pages by ID.
	async function read<T>(path: string, query: Record<string, string | undefined>) {
		const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]);
		const address = `${url}/api/v1${path}?${new URLSearchParams(given).toString()}`;
		return (await (await send(address, 'GET', { 'x-n8n-api-key': apiKey })).json()) as T;
	}

	async function* list(workflowId?: string, status?: ExecutionStatus) {
		let cursor: string | undefined;
		do {
			const query = { workflowId, status, cursor, limit: '250' };
			const page = await read<{ data: Summary[]; nextCursor?: string }>('/executions', query);
			yield* page.data;
			cursor = page.nextCursor;
		} while (cursor);
	}

	/** A workflow's executions without their data, oldest first. */
	async function executions(workflowId?: string, status?: ExecutionStatus) {
		const found = new Map<string, Summary>();
		// n8n leaves out running executions unless it is asked for them.
		for (const wanted of status ? [status] : (['running', undefined] as const)) {
			for await (const each of list(workflowId, wanted)) found.set(each.id, each);
		}
		return [...found.values()].sort((a, b) => Number(a.id) - Number(b.id));
	}

	/** Up to 100 executions that are queued, running or waiting, all seen at one moment. */
	async function unfinished(workflowId?: string) {
		const filter = encodeURIComponent(JSON.stringify({ workflowId, status: UNFINISHED }));
		const path = `/executions?limit=100&filter=${filter}`;
		return (await rest<{ results: Summary[] }>('GET', path)).results;
	}

	async function execution(id: string) {
		const stored = await read<Summary & { data?: IRunExecutionData }>(`/executions/${id}`, {
			includeData: 'true',
			ignoreDataSizeLimit: 'true',
		});
		const { runData = {}, error } = stored.data?.resultData ?? {};
		/** The items of one output, over all runs of the node. */
		const items = (node: string, output = 0) =>
			(runData[node] ?? []).flatMap((task) => task.data?.main?.[output] ?? []);
		const json = (node: string, output = 0) => items(node, output).map((item) => item.json);
		return { ...stored, runData, error, items, json };
	}

	const finished = (id: string, timeoutMs?: number) =>
		until(
			`execution ${id} to end`,
			async () => {
				const current = await execution(id);
				return !UNFINISHED.includes(current.status) && current;
			},
			{ timeoutMs },
		);

	/** Waits until no execution (of this workflow, if one is named) is queued, running or waiting. */
	async function idle(workflowId?: string, timeoutMs?: number) {
		const none = async () => (await unfinished(workflowId)).length === 0;
		await until('executions to end', none, { timeoutMs, everyMs: 250 });
	}

	/** Presses "Execute workflow", from the named trigger or else the first node. */
	async function startManually(workflow: Workflow | string, trigger?: string) {
		const id = typeof workflow === 'string' ? workflow : await create(workflow);
		const name = trigger ?? (await rest<Workflow>('GET', `/workflows/${id}`)).nodes[0]!.name;
		const started = await rest<{ executionId?: string }>('POST', `/workflows/${id}/run`, {
			triggerToStartFrom: { name },
		});
		if (!started.executionId) throw new Error(`"${name}" waits for a webhook; pin its data`);
		return started.executionId;
	}

	const stopExecution = (id: string) => rest('POST', `/executions/${id}/stop`);

	/** Unpublishes every workflow and stops every execution. */
	async function reset() {
		const filter = encodeURIComponent(JSON.stringify({ active: true }));
		for (const { id } of await rest<{ id: string }[]>('GET', `/workflows?filter=${filter}`)) {
			await unpublish(id);
		}
		// One may end by itself before it is stopped.
		await Promise.allSettled((await unfinished()).map(({ id }) => stopExecution(id)));
	}

	return {
		...session,
		rest,
		webhookUrl: (path: string) => `${url}/webhook/${path}`,
		createCredential,
		testCredential,
		create,
		publish,
		publishExample: (file: string, bindings?: Bindings) => publish(example(file, bindings)),
		unpublish,
		startManually,
		runManually: async (workflow: Workflow | string, trigger?: string) =>
			finished(await startManually(workflow, trigger)),
		executions,
		execution,
		finished,
		idle,
		stopExecution,
		reset,
	};
}
