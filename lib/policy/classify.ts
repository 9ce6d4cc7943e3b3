import { DateTime } from 'luxon';
import type { Evidence } from './evidence.ts';
import {
	KNOWN_MESSAGES,
	LOST_UPSTREAM,
	STATUS_SENTENCES,
	type FailureClass,
	type Verdict,
} from './known-messages.ts';
import { findTokens, redact } from './redact.ts';

/** The meaning of one failed attempt. Everything in it is safe to store and to show. */
export interface Diagnosis {
	class: FailureClass;
	reason: string;
	message: string;
	status?: number;
	/** The earliest time for another attempt, when the service named one. */
	retryAt?: string;
}

const LONGEST_NAMED_WAIT_MS = 365 * 86_400_000;

function namedWaitMs({ retryAfter, serverDate, declared }: Evidence, now: number) {
	if (typeof declared?.retryAfterMs === 'number') return declared.retryAfterMs;
	if (typeof declared?.resetsAtEpochMs === 'number') return declared.resetsAtEpochMs - now;
	const text = retryAfter?.trim();
	if (!text) return undefined;
	if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
	const date = [DateTime.fromHTTP(text), DateTime.fromISO(text, { zone: 'utc' })].find(
		(d) => d.isValid,
	);
	// The clocks may differ. Counting from the earlier of the two is early by neither.
	const serverNow = DateTime.fromHTTP(serverDate ?? '').toMillis() || now;
	return date && date.toMillis() - Math.min(now, serverNow);
}

function byStatus(status: number, text: string, waitNamed: boolean): Verdict {
	if (status === 429) return ['transient', 'rate_limited'];
	if (status === 503) {
		const neverConnected = /connection (failure|refused)|overflow/i.test(text);
		const lost = LOST_UPSTREAM.test(text) && !neverConnected;
		return lost ? ['unknown', 'connection_reset'] : ['transient', 'unavailable'];
	}
	if (status === 504) return ['unknown', 'timeout'];
	if (status >= 500) return ['unknown', 'server_error'];
	if (status === 408 || status === 425 || waitNamed) return ['transient', 'try_later'];
	if (status === 401) return ['transient', 'credentials'];
	return ['permanent', status === 403 ? 'credentials' : 'rejected'];
}

function byDeclaredCause(cause: unknown): Verdict | undefined {
	if (cause === 'rate-limited' || cause === 'quota-exhausted') return ['transient', 'rate_limited'];
	if (cause === 'credential-invalid') return ['transient', 'credentials'];
	if (cause === 'configuration-invalid') return ['permanent', 'invalid_request'];
	return undefined;
}

/** The one classifier. Whatever it does not recognise may have happened. */
export function classify(evidence: Evidence, now: number): Diagnosis {
	const { codes, texts, declared } = evidence;
	const text = [...codes, ...texts].join('\n');
	const status = evidence.status ?? STATUS_SENTENCES.find(([said]) => text.includes(said))?.[1];
	const wait = namedWaitMs(evidence, now);
	const waitNamed = wait !== undefined && Number.isFinite(wait);

	const known = KNOWN_MESSAGES.find(([pattern]) => pattern.test(text));
	const [kind, reason]: Verdict =
		byDeclaredCause(declared?.cause) ??
		(status && status >= 400 ? byStatus(status, text, waitNamed) : undefined) ??
		(known && [known[1], known[2]]) ??
		// n8n declares this for time-outs too, so it counts only where nothing above spoke.
		(declared?.cause === 'temporarily-unavailable'
			? ['transient', 'unavailable']
			: ['unknown', 'unrecognised']);

	const secrets = getSecrets(evidence, reason);
	const said = texts.slice(0, 2).join(': ') || (status ? `HTTP ${status}` : 'No message was given');
	const code = codes[0] && !said.includes(codes[0]) ? ` (${codes[0].slice(0, 80)})` : '';
	return {
		class: kind,
		reason,
		message: redact(said, 500, secrets) + redact(code, 90, evidence.secrets),
		...(status && { status }),
		...(waitNamed && {
			retryAt: new Date(
				now + Math.ceil(Math.min(Math.max(wait, 0), LONGEST_NAMED_WAIT_MS)),
			).toISOString(),
		}),
	};
}

/** The values to redact from a failure's texts. A rejected credential is often quoted, with no request to compare. */
export function getSecrets({ secrets, texts }: Evidence, reason: string): string[] {
	const tokens = reason === 'credentials' ? texts.flatMap(findTokens) : [];
	return [...secrets, ...tokens.sort((first, second) => second.length - first.length)];
}
