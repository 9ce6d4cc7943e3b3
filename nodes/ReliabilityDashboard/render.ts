import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { Eta } from 'eta';
import { storable } from '../../lib/policy/text.ts';
import { link, type Page } from './visit.ts';
import { clock, words } from './words.ts';

const css = readFileSync(join(__dirname, 'dashboard.css'), 'utf8');
const logo = readFileSync(join(__dirname, 'reliabilityDashboard.dark.svg'), 'base64');
const icon = `data:image/svg+xml;base64,${logo}`;
const helpers = { link, storable, ...words };

const eta = new Eta({
	views: join(__dirname, 'views'),
	cache: true,
	autoEscape: true,
	functionHeader: `const { ${Object.keys(helpers).join()} } = it.helpers;`,
});

// n8n sandboxes only the responses that it sends itself. This is a stricter form of its policy, and it
// keeps other pages on n8n's origin out. No script can run: "allow-scripts" only permits Refresh.
const POLICY = [
	'sandbox allow-forms allow-downloads allow-popups allow-popups-to-escape-sandbox allow-scripts',
	"default-src 'none'",
	`style-src 'sha256-${hash('sha256', css, 'base64')}'`,
	'img-src data:',
	"form-action 'self'",
	"base-uri 'none'",
	"frame-ancestors 'none'",
].join('; ');

/** The headers of every response. */
export function protect(response: ServerResponse): void {
	// n8n has already allowed whichever origin asked.
	response.removeHeader('Access-Control-Allow-Origin');
	response.removeHeader('Access-Control-Allow-Methods');
	response.setHeader('Content-Security-Policy', POLICY);
	response.setHeader('Cache-Control', 'no-store');
	response.setHeader('Referrer-Policy', 'no-referrer');
	response.setHeader('X-Content-Type-Options', 'nosniff');
	response.setHeader('X-Robots-Tag', 'noindex');
}

export interface Notice {
	tone: 'good' | 'bad' | 'info';
	text: string;
}

/** What surrounds a page. Until someone has signed in there is only the time zone. */
export interface Frame {
	timezone: string;
	user?: string;
	readOnly?: boolean;
	pass?: string;
	/** The page's own link, without the notice of the last action. */
	here?: string;
	/** The same with that notice. */
	address?: string;
	notice?: Notice;
	/** Whether the visitor has stopped a live page from loading itself again. */
	still?: boolean;
	/** The fields of a refused form, so that nothing typed is lost. */
	draft?: Record<string, string>;
}

export function sendPage(response: ServerResponse, page: Page, frame: Frame): void {
	const live = page.live && !frame.still;
	const data = { ...page.data, ...frame, page, live, helpers, clock: clock(frame.timezone) };
	const html = eta.render('layout', { ...data, css, icon, body: eta.render(page.view, data) });
	if (live) response.setHeader('Refresh', '2');
	response.writeHead(page.status ?? 200, { 'Content-Type': 'text/html; charset=utf-8' }).end(html);
}
