import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { parse } from 'node:querystring';
import { text } from 'node:stream/consumers';
import { chromium } from 'playwright-core';
import { serve } from '../../nodes/ReliabilityDashboard/serve.ts';
import { fileCleanup } from './file-cleanup.mjs';
import { program } from './servers.mjs';

export const LOGIN = { user: 'on-call', password: 'FAKE pässword:1' };
export const basic = ({ user, password }) =>
	`Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;

export async function startBrowser() {
	const browser = await chromium.launch({ executablePath: await program('chromium') });
	fileCleanup.defer(() => browser.close());
	return browser;
}

const unescape = (html) =>
	html.replace(
		/&(amp|lt|gt|quot|#39);/g,
		(_, name) => '&<>"\''['amp lt gt quot #39'.split(' ').indexOf(name)],
	);

/** A client without a browser. `submit` posts a page's form: the first whose HTML has `marker`. */
export function dashboardClient(url, login = LOGIN) {
	async function request(query, { headers, ...init } = {}) {
		const response = await fetch(url + query, {
			...init,
			headers: { accept: 'text/html', authorization: basic(login), ...headers },
		});
		const body = await response.text();
		const said = unescape(body.replace(/<style>[^]*<\/style>|<[^>]*>/g, '')).replace(/\s+/g, ' ');
		return { status: response.status, headers: response.headers, url: response.url, body, said };
	}
	async function form(query, marker) {
		const { body } = await request(query);
		const html = body.match(/<form method="post"[^]*?<\/form>/g).find((f) => f.includes(marker));
		const hidden = [...html.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)];
		const fields = Object.fromEntries(hidden.map(([, name, value]) => [name, unescape(value)]));
		const send = (more, init) =>
			request(query, {
				method: 'POST',
				body: new URLSearchParams({ ...fields, ...more }),
				...init,
			});
		return { fields, send };
	}
	const submit = async (query, action, more) =>
		(await form(query, `value="${action}"`)).send({ action, ...more });
	return { url, request, form, submit };
}

/** The node's pages on a bare loopback server, with a login and a sender's address of their own. */
export async function hostDashboard(db, site = {}) {
	const id = randomUUID();
	const faults = [];
	const server = createServer(async (request, response) => {
		Object.assign(request, { ip: id, body: { ...parse(await text(request)) } });
		await serve(request, response, {
			id,
			timezone: 'Europe/Berlin',
			logger: { warn() {}, error: (message) => (faults.push(message), console.error(message)) },
			readOnly: () => false,
			login: async () => LOGIN,
			connect: async () => db,
			...site,
		});
	}).listen(0, '127.0.0.1');
	await once(server, 'listening');
	fileCleanup.defer(() => server.close().closeAllConnections());
	return {
		...dashboardClient(`http://127.0.0.1:${server.address().port}/webhook/reliability/`),
		faults,
	};
}

/** Inserts rows given by column. `store` is from `useDatabase`. */
export async function insert(store, table, rows) {
	const names = [...new Set(rows.flatMap(Object.keys))].join();
	const name = `$schema.reliability_${table}`;
	return await store.sql(
		`INSERT INTO ${name} (${names}) SELECT ${names} FROM json_populate_recordset(NULL::${name}, $1) RETURNING *`,
		[JSON.stringify(rows)],
	);
}

export const ago = (minutes) => new Date(Date.now() - minutes * 60_000);

/** Stores `count` letters that wait for a person, unless `columnsOf(at)` says otherwise. Returns their IDs. */
export async function addLetters(store, count, columnsOf = () => ({})) {
	const rows = Array.from({ length: count }, (_, at) => {
		const letter = {
			subject: randomUUID(),
			report: randomUUID(),
			created_at: ago(0),
			attempts: 1,
			manual: false,
			queue: 'charge-order',
			status: 'pending',
			class: 'permanent',
			severity: 'medium',
			reason: 'rejected',
			message: 'The card was declined',
			business_id: `ord-${at + 1}`,
			payload: JSON.stringify({ id: `ord-${at + 1}`, amount: 100 }),
			history: [],
			...columnsOf(at),
		};
		return { ...letter, closed_at: /^(resolved|discarded)$/.test(letter.status) ? ago(0) : null };
	});
	return (await insert(store, 'letters', rows)).map(({ id }) => Number(id));
}
