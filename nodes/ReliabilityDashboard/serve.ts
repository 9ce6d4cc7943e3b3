import type { ServerResponse } from 'node:http';
import { keepUp, whenDue } from '../../lib/n8n/upkeep.ts';
import { stableId } from '../../lib/policy/identifier.ts';
import { isObject } from '../../lib/policy/json.ts';
import { isValidPass, issuePass } from '../../lib/policy/pass.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { closeReceipt, openReceipt, pruneReceipts } from '../../lib/store/receipts.ts';
import { enter, type Request } from './door.ts';
import { protect, sendPage, type Frame } from './render.ts';
import { ACTIONS, FEEDS, PAGES } from './routes.ts';
import type { Site } from './site.ts';
import { Fields, Refusal, link, receiptOf, type Page, type Visit } from './visit.ts';

const wantsPage = (request: Request) => request.headers.accept?.includes('text/html') === true;

const pageName = (query: Fields) => query.text('page')?.toLowerCase() ?? 'overview';

const withFullStop = (advice: string) => advice.replace(/\.?$/, '.');

function formOf({ method, body }: Request): Fields {
	const entries = method === 'POST' && isObject(body) ? Object.entries(body) : [];
	return new Fields(
		entries.filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
	);
}

/** Signs the visitor in. Returns the secret behind this dashboard's passes, unless it has redirected. */
async function admit(request: Request, response: ServerResponse, site: Site, frame: Frame) {
	// Browsers say what a request is for. One from a script, frame or image is another page's doing.
	if ((request.headers['sec-fetch-dest'] ?? 'document') !== 'document') {
		throw new Refusal(403, 'Another page asked for this', 'Open the dashboard in a tab of its own');
	}
	const login = await site.login().catch((fault: unknown) => {
		site.logger.error(`Reliability Dashboard is closed: ${(fault as Error).message}`);
		throw new Refusal(
			503,
			'The dashboard does not work without a user and a password',
			'In n8n, give the Reliability Dashboard node a Basic Auth credential that has both',
		);
	});
	const secret = JSON.stringify([site.id, login]);
	const entry = enter(request, login, secret, formOf(request).get('pass') ?? '');
	if (entry.verdict === 'wait') {
		response.setHeader('Retry-After', entry.seconds);
		throw new Refusal(429, 'Too many wrong passwords', `Try again in ${entry.seconds} s`);
	}
	const { pathname, search } = new URL(request.url!, 'http://n8n');
	const inOwnFolder = pathname.endsWith('/');
	if (entry.verdict === 'admitted') {
		if (inOwnFolder) response.setHeader('Set-Cookie', entry.cookie);
		frame.user = login.user;
		return secret;
	}
	// A browser sends a password unasked to the whole folder in which it was given. Without the
	// slash that is /webhook/, and every other workflow there would receive and save it.
	if (!inOwnFolder && wantsPage(request)) {
		const folder = `./${pathname.split('/').at(-1)}/`;
		return void response.writeHead(307, { Location: folder + search }).end();
	}
	response.setHeader('WWW-Authenticate', 'Basic realm="Reliability Dashboard", charset="UTF-8"');
	throw new Refusal(401, 'Sign in to continue', 'Reload the page, and enter the user and password');
}

async function pageFor(visit: Visit): Promise<Page> {
	const page = PAGES.get(pageName(visit.query));
	if (page) return await page(visit);
	throw new Refusal(404, 'There is no such page', 'Choose one from the menu');
}

async function show(response: ServerResponse, visit: Visit, frame: Frame): Promise<void> {
	const receipt = await receiptOf(visit);
	if (receipt?.letters && pageName(visit.query) !== 'progress') {
		return void response.writeHead(303, { Location: link('progress', { done: receipt.id }) }).end();
	}
	const page = await pageFor(visit);
	if (receipt?.outcome) {
		frame.notice = { tone: receipt.refused ? 'bad' : 'good', text: receipt.outcome };
	} else if (receipt?.abandoned) {
		frame.notice = {
			tone: 'bad',
			text: 'That action was cut short. Check whether it took effect.',
		};
	} else if (receipt) {
		frame.notice = { tone: 'info', text: 'Working on it…' };
		page.live = true;
	}
	sendPage(response, page, frame);
}

/** Runs a form's action once, however often the form arrives, and returns to the page it came from. */
async function act(response: ServerResponse, visit: Visit, form: Fields, frame: Frame) {
	const name = form.get('action') ?? '';
	const action = ACTIONS.get(name);
	if (!action) throw new Refusal(400, 'There is no such action', 'Reload the page and try again');
	const id = stableId([...form]);
	if (await openReceipt(visit.db, { id, actor: visit.user, action: name })) {
		const end = await action(visit, form).catch((fault: unknown) => {
			if (!(fault instanceof Problem)) throw fault;
			return { outcome: `${fault.message}. ${withFullStop(fault.advice)}`, refused: true };
		});
		await closeReceipt(visit.db, id, end);
		if ('refused' in end) {
			return sendPage(
				response,
				{ ...(await pageFor(visit)), status: 409, live: false },
				{ ...frame, notice: { tone: 'bad', text: end.outcome }, draft: Object.fromEntries(form) },
			);
		}
	}
	const next = new URLSearchParams(frame.here);
	// The page that asked for a confirmation is of no use afterwards.
	if (next.get('page') === 'confirm') next.set('page', 'letters');
	next.set('done', id);
	response.writeHead(303, { Location: `?${next.toString()}` }).end();
}

async function answer(request: Request, response: ServerResponse, site: Site, frame: Frame) {
	const secret = await admit(request, response, site, frame);
	if (secret === undefined) return;
	const query = new Fields(new URL(request.url!, 'http://n8n').search);
	const without = (...names: string[]) =>
		`?${new URLSearchParams([...query].filter(([name]) => !names.includes(name))).toString()}`;
	Object.assign(frame, {
		readOnly: site.readOnly(),
		pass: issuePass(secret, 'form', Date.now()),
		here: without('done', 'still'),
		address: without('still'),
		still: query.has('still'),
	});

	const form = formOf(request);
	if (request.method === 'POST') {
		if (frame.readOnly)
			throw new Refusal(403, 'This dashboard is read-only', 'Nothing was changed');
		if (!isValidPass(secret, 'form', form.get('pass') ?? '', Date.now())) {
			throw new Refusal(
				403,
				'That form is more than a day old, or did not come from this dashboard',
				'Nothing was changed. Open the page again and repeat the action',
			);
		}
	}

	const db = await site.connect();
	keepUp(db, site.logger);
	whenDue(db, site.logger, 'pruning of receipts', 3600, [pruneReceipts]);
	const visit = { db, user: frame.user!, query };
	if (request.method === 'POST') return await act(response, visit, form, frame);
	const feed = FEEDS.get(pageName(query));
	await (feed ? feed(visit, response) : show(response, visit, frame));
}

/** Answers one request. It never throws, because n8n would record that as a failed execution. */
export async function serve(request: Request, response: ServerResponse, site: Site): Promise<void> {
	const frame: Frame = { timezone: site.timezone };
	protect(response);
	try {
		await answer(request, response, site, frame);
	} catch (fault) {
		// A download that ends early must not look complete.
		if (response.headersSent) return void response.destroy();
		if (!(fault instanceof Problem)) {
			site.logger.error(`Reliability Dashboard: ${(fault as Error).stack}`);
		}
		const { message, advice, status } = refusalFor(fault);
		response.removeHeader('Content-Disposition');
		if (wantsPage(request)) {
			const data = { advice: withFullStop(advice) };
			sendPage(response, { view: 'problem', title: message, status, data }, frame);
		} else {
			response.writeHead(status, { 'Content-Type': 'text/plain; charset=utf-8' });
			response.end(`${message}. ${advice}\n`);
		}
	}
}

function refusalFor(fault: unknown): Refusal {
	if (fault instanceof Refusal) return fault;
	if (fault instanceof Problem) return new Refusal(503, fault.message, fault.advice);
	return new Refusal(500, 'The dashboard could not answer', "The cause is in n8n's log");
}
