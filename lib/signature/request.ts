import { isUtf8 } from 'node:buffer';
import { parse as parseForm } from 'node:querystring';
import once from 'lodash/once';
import { isObject, isRounded, type JsonObject } from '../policy/json.ts';

/** A request as n8n hands it over. Everything in it is the caller's word until it is verified. */
export interface Received {
	method: string;
	headers: JsonObject;
	query: JsonObject;
	body: Buffer;
	/** The spellings that the called URL may have had. Worked out only for schemes that sign it. */
	urls: () => string[];
}

export interface WebhookRequest extends Received {
	header(name: string): string | undefined;
	/** The body as JSON, whatever the content type says, or undefined if it is not JSON. */
	json(): unknown;
	/** The same, with whole numbers that JavaScript would round given as text. */
	exactJson(): unknown;
	/** The body's fields, if it is sent as a form. */
	form(): JsonObject | undefined;
}

export function openRequest(received: Received): WebhookRequest {
	const headers = Object.fromEntries(
		Object.entries(received.headers).map(([name, value]) => [name.toLowerCase(), value]),
	);
	const header = (name: string) => {
		const values = [headers[name]].flat();
		const texts = values.filter((value) => typeof value === 'string' || typeof value === 'number');
		return texts.join(', ').trim() || undefined;
	};
	const isForm = /^application\/x-www-form-urlencoded/i.test(header('content-type') ?? '');
	return {
		...received,
		headers,
		header,
		json: once(() => parseJson(received.body)),
		exactJson: once(() => parseJson(received.body, keepDigits)),
		form: () => (isForm ? formFields(received.body) : undefined),
	};
}

export function formFields(body: Buffer) {
	return { ...parseForm(textOf(body), '&', '=', { maxKeys: 0 }) };
}

/** The values at a dotted path. A `*` stands for every element of a list. */
export function valuesAt(root: unknown, path: string): unknown[] {
	return path.split('.').reduce(
		(values: unknown[], key) =>
			values.flatMap((value): unknown[] => {
				if (Array.isArray(value)) return key === '*' ? value : [value[Number(key)]];
				return [isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined];
			}),
		[root],
	);
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
	return isRounded(value) && /^-?\d+$/.test(context?.source ?? '') ? context?.source : value;
}

function parseJson(body: Buffer, reviver?: typeof keepDigits): unknown {
	try {
		return isUtf8(body) ? JSON.parse(textOf(body), reviver) : undefined;
	} catch {
		return undefined;
	}
}

/** Drops a byte order mark, as n8n does. */
function textOf(body: Buffer): string {
	return new TextDecoder().decode(body);
}
