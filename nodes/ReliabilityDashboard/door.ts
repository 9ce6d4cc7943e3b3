import { hash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Guesses } from '../../lib/policy/guesses.ts';
import { PASS_SECONDS, isValidPass, issuePass, sameSecret } from '../../lib/policy/pass.ts';
import type { Login } from './site.ts';

/** Express adds `ip`, which follows N8N_PROXY_HOPS, and n8n adds `body`. */
export type Request = IncomingMessage & { ip?: string; body?: unknown };

export type Entry =
	| { verdict: 'admitted'; cookie: string }
	| { verdict: 'stranger' }
	| { verdict: 'wait'; seconds: number };

const guesses = new Guesses();

function offeredLogin(request: Request): string | undefined {
	const encoded = /^Basic +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
	if (encoded === undefined) return undefined;
	const [user = '', ...password] = Buffer.from(encoded, 'base64').toString().split(':');
	return `${user.trim()}:${password.join(':').trim()}`;
}

/**
 * Checks the password. A browser that has signed in before holds a pass and is counted apart, so
 * that someone guessing from the same address cannot lock out the person on call.
 */
export function enter(request: Request, login: Login, secret: string, formPass: string): Entry {
	const offered = offeredLogin(request);
	if (offered === undefined) return { verdict: 'stranger' };

	const now = Date.now();
	const cookie =
		/(?:^|; )reliability_browser=([^;]*)/.exec(request.headers.cookie ?? '')?.[1] ?? '';
	const known = isValidPass(secret, 'browser', cookie, now);
	// A sandboxed page's POST counts as cross-site, so it comes without the cookie.
	const pass = known ? cookie : isValidPass(secret, 'form', formPass, now) && formPass;
	const sender = pass || `${request.ip ?? request.socket.remoteAddress}`;

	const waitMs = guesses.waitMs(sender, now);
	if (waitMs > 0) return { verdict: 'wait', seconds: Math.ceil(waitMs / 1000) };
	if (!sameSecret(offered.normalize(), `${login.user}:${login.password}`.normalize())) {
		guesses.miss(sender, hash('sha256', secret + offered), now);
		return { verdict: 'stranger' };
	}
	const value = known ? cookie : issuePass(secret, 'browser', now);
	return {
		verdict: 'admitted',
		cookie: `reliability_browser=${value}; Max-Age=${PASS_SECONDS.browser}; HttpOnly; SameSite=Lax`,
	};
}
