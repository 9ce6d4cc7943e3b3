import { isObject } from './json.ts';
import { beginning, storable } from './text.ts';

export const REDACTED = '[redacted]';

const SECRET_WORD =
	'(?:authorization|cookie|passw(?:or)?d|passphrase|pwd|secret|token|credential|signature|session[-_]?id|(?:api|access|private|auth)[-_ ]?key|cvv|cvc|(?:card|account|acct|routing)[-_ ]?(?:number|num|no)(?![a-z])|sort[-_ ]?code)';
const SECRET_NAME = new RegExp(
	`${SECRET_WORD}|(?:^|[-_ ])(?:iban|pan|pin|ssn|pass|auth|jwt|otp|bank[-_ ]?account)$`,
	'i',
);

/** Whether a header or field of this name holds a secret. */
export function isSecretName(name: string): boolean {
	return SECRET_NAME.test(name);
}

const STANDARD_HEADER =
	/^(host|connection|date|origin|referer|user-agent|transfer-encoding|cache-control|traceparent|via|forwarded|x-real-ip|x-request-id|(accept|content|sec-fetch|x-forwarded)(-[\w-]+)?)$/;

/** Whether HTTP itself or a proxy sets the header, so that it cannot be a user's credential. */
export const isStandardHeader = (name: string) => STANDARD_HEADER.test(name.toLowerCase());

/** Keeps where a URL points, without its login, query or any path segment that may be a token. */
function redactUrl(url: string): string {
	const [address = '', query] = url.replace(/\/\/[^/]*@/, `//${REDACTED}@`).split(/[?#]/, 2);
	const segments = address
		.split('/')
		.map((part, at) => (at > 2 && part.length >= 20 && /[\dA-Z]/.test(part) ? REDACTED : part));
	return segments.join('/') + (query === undefined ? '' : `?${REDACTED}`);
}

function passesLuhn(digits: string): boolean {
	const sum = [...digits].reverse().reduce((total, digit, at) => {
		const value = Number(digit) * (at % 2 ? 2 : 1);
		return total + (value > 9 ? value - 9 : value);
	}, 0);
	return sum % 10 === 0;
}

/** The lengths that each network issues. Many IDs pass the Luhn check, such as 13 digits from a 5. */
const CARD = /^(?:4\d{12}|3[04-9]\d{12,13}|[2-6]\d{15}|[3-6]\d{16,18})$/;

/** A run of digit groups may hold a card number beside others, as in "4242 4242 4242 4242 12". */
function redactCard(run: string): string {
	const groups = run.split(/\D+/);
	for (const start of groups.keys()) {
		let digits = '';
		for (let end = start; end < groups.length && digits.length < 19; end++) {
			digits += groups[end];
			if (CARD.test(digits) && passesLuhn(digits)) return REDACTED;
		}
	}
	return run;
}

const RULES: Array<[RegExp, (match: string, ...groups: string[]) => string]> = [
	[/-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*/g, () => REDACTED],
	[/\b[a-z][a-z+]{1,15}:\/\/[^\s"'<>\\]+/gi, redactUrl],
	[/(\/[\w.~-]{0,100})\?[\w.%[\]-]{1,100}=[^\s"'<>\\]*/g, (_, path) => `${path}?${REDACTED}`],
	[
		/\b([Bb]earer|BEARER|Basic) +(?![a-z]+\b(?![-_.=+/]))[\w.~+/=-]{6,}/g,
		(_, kind) => `${kind} ${REDACTED}`,
	],
	[
		/\b((?:authorization|cookie)\\{0,3}["']? {0,3}[:=] {0,3}\\{0,3}["']?)[^\n"'\\]+/gi,
		(_, name) => name + REDACTED,
	],
	[
		new RegExp(
			String.raw`(${SECRET_WORD}(?:s| provided| given)?\\{0,3}["']? {0,3}[:=] {0,3})("[^"]{0,500}"|'[^']{0,500}'|\\{0,3}["']?[^\s"',;&\\]+)`,
			'gi',
		),
		(_, name) => name + REDACTED,
	],
	[
		// Without a colon, only a word that has a digit and is long enough is taken for the value.
		new RegExp(
			String.raw`(${SECRET_WORD}(?: is| was)? ["'(]?)(?=[^\s"',;)]{0,200}\d)[^\s"',;)]{6,}`,
			'gi',
		),
		(_, name) => name + REDACTED,
	],
	[
		/\b(?:eyJ[\w-]{8,}\.[\w.-]+|(?:[sr]k[-_]|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|shp[a-z]{2}_|AIza|AKIA|xapp-|xkeysib-|pat-[a-z]{2}\d-)[\w+/=-]{8,}|(?:npm_|hf_|ntn_|secret_)[A-Za-z\d]{30,}|(?:SG|ya29)\.[\w.-]{20,}|\d{8,10}:AA[\w-]{30,})/g,
		() => REDACTED,
	],
	[/\b[A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b/gi, redactIban],
	[/(?<![\w-]|\d\.)\d{3,19}(?:[ \u00a0-]{1,3}\d{1,19}){0,8}(?!\w)/g, redactCard],
	// Joined to a word, or with points, only the usual layouts count, so that UUIDs and amounts stay.
	[/(?<!\d|\d\.|\b[\da-f]{4,8}-)(?:\d{15,16}|\d{4}([ ._-])\d{4}\1\d{4}\1\d{4})(?!\d)/g, redactCard],
];

function redactIban(match: string): string {
	// A word after the number looks like one more group, so each shorter reading is tried too.
	const groups = match.split(' ');
	const valid = groups.some((_, at) => {
		const iban = groups.slice(0, at + 1).join('');
		const moved = [...iban.slice(4), ...iban.slice(0, 4)];
		return iban.length >= 15 && BigInt(moved.map((c) => parseInt(c, 36)).join('')) % 97n === 1n;
	});
	return valid ? REDACTED : match;
}

/** Short texts that no rule changed. A batch repeats its node's name and one message for every item. */
const harmless = new Set<string>();

/**
 * Text that is safe to store, log or send: at most `limit` characters, without tokens, passwords,
 * card or bank numbers, or any of the `secrets` known to the caller.
 */
export function redact(text: string, limit = 1000, secrets: readonly string[] = []): string {
	// The margin lets a secret that straddles the limit be recognised whole.
	let result = beginning(text, limit + 500);
	for (const secret of secrets) result = result.replaceAll(secret, REDACTED);
	if (!harmless.has(result)) {
		const given = result;
		for (const [pattern, replace] of RULES) result = result.replace(pattern, replace);
		if (harmless.size >= 1000) harmless.clear();
		if (result === given && given.length <= 200) harmless.add(given);
	}
	return storable(result, limit);
}

/** Every word that could be a key or a token: long, and with digits or mixed letter case. */
export function findTokens(text: string): string[] {
	const isToken = (word: string) =>
		/\d/.test(word) || (word.match(/[a-z][A-Z]|[A-Z]{2}[a-z]/g)?.length ?? 0) > 3;
	return text.match(/[\w+/=~*-]{8,}(?:\.[\w+/=~-]{4,})*/g)?.filter(isToken) ?? [];
}

const MAX_DEPTH = 8;
const MAX_VALUES = 500;
const MAX_CHARACTERS = 16_000;
const LEFT_OUT = '[left out]';
const REQUEST_DATA_PATH = /\.(config|options|_options|request)\.(headers|qs|params)$/;

const simpleName = (name: string) => name.toLowerCase().replace(/[-_ ]/g, '');

/**
 * A bounded copy of any value that is safe to store. Fields with a secret's name lose their value, as do
 * the `listed` ones, given by name or by the end of their path. `path` says where `value` itself lies.
 * Each of `secrets` is removed from every text.
 */
export function redactValue(
	value: unknown,
	listed: readonly string[] = [],
	path = '',
	secrets: readonly string[] = [],
): unknown {
	const dotted = (text: string) => `.${simpleName(text).replace(/\[\d*\]|\.\d+\b/g, '')}`;
	const ends = listed.map(dotted);
	const met = new Set<string>();
	const isHidden = (at: string) => {
		const found = ends.filter((end) => `${dotted(at)}.`.includes(`${end}.`));
		for (const end of found) met.add(end);
		return (
			found.length > 0 ||
			at.split('.').some((name) => isSecretName(name.replace(/([a-z])([A-Z])/g, '$1_$2')))
		);
	};
	let values = MAX_VALUES;
	let characters = MAX_CHARACTERS;
	const text = (given: string, limit: number) => {
		const clean = redact(given, limit, secrets);
		characters -= clean.length;
		return clean;
	};

	function copy(each: unknown, at: string, depth: number): unknown {
		values--;
		if (each === null || each === undefined || typeof each === 'function') return null;
		if (at && isHidden(at)) return REDACTED;
		if (typeof each === 'string') return text(each, 1000);
		if (typeof each === 'boolean') return each;
		if (typeof each === 'number') return redact(String(each)) === String(each) ? each : REDACTED;
		if (typeof each === 'bigint') return text(each.toString(), 1000);
		if (each instanceof Date) return each.toJSON();
		if (depth === MAX_DEPTH || ArrayBuffer.isView(each)) return LEFT_OUT;

		const fields = each as Record<string, unknown>;
		// Headers and form fields often come as a list of such pairs.
		const label = fields.name ?? fields.key;
		const secretPair = typeof label === 'string' && isHidden(label.slice(0, 100));
		// A credential can add a header or a query parameter of any name to the request that an error holds.
		const isRequestData = REQUEST_DATA_PATH.test(at);
		const list = Array.isArray(each);
		const entries: Array<[string, unknown]> = [];
		for (const name of list ? each.keys().map(String) : Object.keys(each)) {
			if (values <= 0 || characters <= 0) {
				entries.push(['…', LEFT_OUT]);
				break;
			}
			const inner = list ? at : `${at}.${name.slice(0, 200)}`;
			const hidden =
				(secretPair && name === 'value') ||
				name === '_header' ||
				(isRequestData && !isStandardHeader(name));
			entries.push([text(name, 200), hidden ? REDACTED : copy(fields[name], inner, depth + 1)]);
		}
		return list ? entries.map(([, entry]) => entry) : Object.fromEntries(entries);
	}
	const copied = copy(value, path, 0);
	// An entry with spaces that names no field is a list that was typed without commas.
	const names = listed.flatMap((name) => (met.has(dotted(name)) ? name : name.split(/\s+/)));
	return isObject(value) && names.length > listed.length
		? redactValue(value, names, path, secrets)
		: copied;
}
