import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { readText } from '../policy/input.ts';
import { isObject, type JsonObject } from '../policy/json.ts';
import { Problem } from '../policy/problem.ts';

// n8n keeps neither the URL that was called nor its query string, only their parsed parts. Every
// spelling rebuilt here stands for the same parameters, so a signature over one vouches for them.

export interface UrlParts {
	origin: string;
	path: string;
	query: string;
}

interface Address {
	/** n8n's own idea of the URL, with any `:name` segments unfilled. */
	webhookUrl: string;
	publicUrl?: UrlParts;
	params: JsonObject;
	query: JsonObject;
	header: (name: string) => string | undefined;
}

/** Splits without normalising, because the provider signs the URL as it was typed. */
export function splitUrl(url: string): UrlParts | undefined {
	const [, origin, path = '', query = ''] =
		/^(https?:\/\/[^/?#\s]+)([^?#]*)(?:\?([^#]*))?/i.exec(url) ?? [];
	return origin && URL.canParse(origin) ? { origin, path, query } : undefined;
}

export function readPublicUrl(value: unknown, label: string): UrlParts | undefined {
	const text = readText(value, label);
	const parts = splitUrl(text);
	if (parts || !text) return parts;
	throw new Problem(
		`'${label}' is not a web address`,
		'Enter the URL as the provider has it, starting with https:// or http://',
	);
}

export function calledUrls(address: Address): string[] {
	const pairs = pairsOf(address.query);
	const urls = basesOf(address).flatMap((base) =>
		ESCAPES.map((escape) => {
			const filled = base.replace(/(?<=\/):(\w+)/g, (segment, name: string) => {
				const value = address.params[name];
				return typeof value === 'string' ? escape(value).replaceAll('/', '%2F') : segment;
			});
			const query = spellQuery(pairs, address.publicUrl?.query ?? '', escape);
			return query ? `${filled}?${query}` : filled;
		}),
	);
	return [...new Set(urls)];
}

function basesOf({ webhookUrl, publicUrl, header }: Address): string[] {
	const own = splitUrl(webhookUrl);
	if (publicUrl) {
		const typed = publicUrl.origin + publicUrl.path;
		return own && publicUrl.path.length <= 1 ? [publicUrl.origin + own.path, typed] : [typed];
	}
	if (!own) {
		throw new Problem(
			"The item has no 'webhookUrl', and this provider signs the URL",
			"Keep all of the Webhook node's fields, or fill in 'Public URL'",
		);
	}
	// A caller can write these headers, and so pass off a delivery meant for another host that shares
	// the secret. They count only while n8n has not been told its public name.
	const first = (name: string) => header(name)?.split(',', 1)[0]!.trim();
	const host = first('x-forwarded-host') ?? first('host');
	const forwarded = `${first('x-forwarded-proto') ?? 'http'}://${host}`;
	const trusted = host && isUnnamed(own.origin) && /^https?:\/\/[\w.:[\]-]+$/.test(forwarded);
	return [own.origin, ...(trusted ? [forwarded] : [])].map((origin) => origin + own.path);
}

function isUnnamed(origin: string): boolean {
	const { hostname } = new URL(origin);
	return !hostname.includes('.') || isIP(hostname) !== 0;
}

type Pair = [name: string, value: string];

/** Undoes the parsing of `a=1&a=2` into a list and of `a[b]=1` into an object. */
function pairsOf(value: unknown, name = ''): Pair[] {
	if (Array.isArray(value)) return value.flatMap((each) => pairsOf(each, name));
	if (!isObject(value)) return [[name, String(value)]];
	return Object.entries(value).flatMap(([key, each]) =>
		pairsOf(each, name ? `${name}[${key}]` : key),
	);
}

const escapeUsual = (text: string) => encodeURIComponent(text.toWellFormed());

const ESCAPES: Array<(text: string) => string> = [
	escapeUsual,
	// As a form is encoded, with a plus for a space.
	(text) => new URLSearchParams({ '': text }).toString().slice(1),
	// Strictly by RFC 3986.
	(text) =>
		escapeUsual(text).replace(/[!'()*]/g, (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`),
	// As people type it.
	(text) => escapeUsual(text).replace(/%(2[4CF]|3[ABF]|40|5[BD])/g, decodeURIComponent),
];

/** Received parameters that the public URL also has keep its order and spelling. */
function spellQuery(pairs: Pair[], typed: string, escape: (text: string) => string): string {
	const rest = [...pairs];
	const asTyped = typed.split('&').filter((segment) => {
		const [name = '', ...value] = segment.replaceAll('+', ' ').split('=').map(unescape);
		const plainName = name.replace(/\[\d*\]/g, '');
		const at = rest.findIndex((pair) => pair[0] === plainName && pair[1] === value.join('='));
		return segment && at >= 0 && rest.splice(at, 1);
	});
	return [...asTyped, ...rest.map((pair) => pair.map(escape).join('='))].join('&');
}
