import { fieldsOf, isObject, type JsonObject } from './json.ts';
import { isSecretName, isStandardHeader } from './redact.ts';
import { beginning } from './text.ts';

/** What can be read from a failure, whichever node made it and whichever way it arrived. */
export interface Evidence {
	status?: number;
	/** System and vendor codes, such as `ECONNRESET` or `card_declined`. */
	codes: string[];
	/** Messages, the most telling first. Not yet redacted. */
	texts: string[];
	retryAfter?: string;
	/** The server's own clock, against which a Retry-After date is meant. */
	serverDate?: string;
	method?: string;
	/** The cause and wait that a node declared on its error. */
	declared?: JsonObject;
	/** Values of the request's secret headers, which a vendor may echo in its message. */
	secrets: string[];
}

const MAX_TEXT = 4000;
const strings = (values: unknown[]) =>
	values.flatMap((value) => (typeof value === 'string' && value ? [value.slice(0, MAX_TEXT)] : []));

function header(headers: unknown, name: string): string | undefined {
	const value = Object.entries(fieldsOf(headers)).find(([key]) => key.toLowerCase() === name)?.[1];
	return typeof value === 'number' ? String(value) : strings([value].flat())[0];
}

/** JSON, whole or cut short, unlike a message with a tag such as "[redis] connection refused". */
const JSON_START = /^\s*(\{|\[\s*[{["\]])/;

/** n8n quotes a response body in its messages, as JSON and sometimes as JSON twice. */
function decoded(body: unknown): unknown {
	if (typeof body !== 'string' || !(JSON_START.test(body) || /^\s*"/.test(body))) return body;
	try {
		return decoded(JSON.parse(body));
	} catch {
		return undefined;
	}
}

/** Takes only the code and message of a response body, since the rest may echo the request. */
function readBody(body: unknown): { codes: string[]; texts: string[] } {
	const value = decoded(body);
	if (typeof value === 'string') return { codes: [], texts: strings([beginning(value, 300)]) };
	const top = fieldsOf([value].flat()[0]);
	const levels = [fieldsOf(top.error), fieldsOf([top.errors].flat()[0]), top];
	return {
		codes: strings(levels.flatMap((level) => [level.code, level.decline_code])),
		texts: strings(levels.flatMap((l) => [l.message, l.error_description, l.detail, l.error])),
	};
}

export function isFullResponse(json: JsonObject): boolean {
	return typeof json.statusCode === 'number' && isObject(json.headers) && 'statusMessage' in json;
}

/** The error of an Error Trigger item, in either of its shapes. */
export function triggeredError(json: JsonObject): JsonObject | undefined {
	const { error } = fieldsOf(json.execution ?? json.trigger);
	return isObject(error) ? error : undefined;
}

/** The error objects of an item, with their causes, outermost first. */
function errorsOf(json: JsonObject): JsonObject[] {
	const found: JsonObject[] = [];
	let error = triggeredError(json) ?? json.error;
	// The depth limit also ends a cause that refers to itself.
	for (; isObject(error) && found.length < 5; error = error.cause) found.push(error);
	return isObject(json.details) && 'httpCode' in json.details ? [json.details, ...found] : found;
}

function secretsOf(request: JsonObject): string[] {
	const entries = [request.headers, request.qs, request.params, request.auth].flatMap((part) =>
		Object.entries(fieldsOf(part)),
	);
	// Header Auth and Query Auth can use any name, so every long value counts.
	const values = entries.filter(
		([name, value]) =>
			isSecretName(name) ||
			/key|auth/i.test(name) ||
			(!isStandardHeader(name) && String(value).length >= 12),
	);
	return strings(values.map(([, value]) => value))
		.flatMap((value) => [value, value.replace(/^\w+ /, '')])
		.filter((value) => value.length >= 6);
}

/** Reads an error item, a Full Response item or an Error Trigger item. */
export function evidenceOf(json: JsonObject): Evidence {
	const errors = errorsOf(json);
	// Most items that are looked at hold no failure at all.
	if (
		errors.length === 0 &&
		(json.error ?? json.message ?? json.statusMessage) === undefined &&
		!isFullResponse(json)
	)
		return { codes: [], texts: [], secrets: [] };
	const responses = errors.map((error) => fieldsOf(error.response));
	if (isFullResponse(json)) responses.push(json);
	const requests = errors.flatMap((e) =>
		[e.config, e.options, fieldsOf(e.context).request].map(fieldsOf),
	);

	const bodies = [...responses, ...errors].map((each) => readBody(each.body ?? each.data));
	const statuses = [...errors, ...responses].flatMap((e) => [e.httpCode, e.statusCode, e.status]);
	const bare = !('name' in fieldsOf(json.error)) && !isFullResponse(json);
	const messages = strings([
		json.error,
		// The Postgres node puts its message beside the error, and may leave the error without one.
		bare || !fieldsOf(json.error).message ? json.message : undefined,
		...errors.map((error) => error.message),
		...errors.map((error) => error.description),
		...errors.flatMap((error) => [error.messages].flat()),
		json.statusMessage,
	]).flatMap((message) => {
		const [, status, body] = /^([45]\d\d) - ([^]*)/.exec(message) ?? [];
		statuses.push(status ?? /status code ([45]\d\d)\b/.exec(message)?.[1]);
		if (status) bodies.push(readBody(body));
		return status || JSON_START.test(message) ? [] : [message];
	});

	const headers = responses.map((response) => response.headers).find(isObject);
	return {
		status: statuses.map(Number).find((status) => status >= 100 && status <= 599),
		codes: [
			...bodies.flatMap((body) => body.codes),
			...strings(errors.flatMap((error) => [error.code, error.httpCode])),
		].filter((code) => !/^(\d{3}|ERR_BAD_RE\w+)$/.test(code)),
		texts: [...new Set([...bodies.flatMap((body) => body.texts), ...messages])],
		retryAfter: header(headers, 'retry-after'),
		serverDate: header(headers, 'date'),
		method: strings(requests.map((request) => request.method))[0],
		declared: errors.map((error) => error.failure).find(isObject),
		secrets: requests.flatMap(secretsOf),
	};
}
