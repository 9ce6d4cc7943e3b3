import { isObject, type JsonObject } from '../../policy/json.ts';
import { REDACTED, isSecretName } from '../../policy/redact.ts';

/** Which request headers may be stored, for a webhook whose credential is a header of unknown name. */
export type HeaderFilter = (name: string) => boolean;

/** A signature is valid for one body only, so it is not a credential. */
function isCredentialHeader(name: string): boolean {
	const isKey =
		/(^|-)(key|auth|authentication|assertion)$/i.test(name) && !/idempotency|event/i.test(name);
	return (isKey || isSecretName(name)) && !/signature/i.test(name);
}

/** Whether `value` is a received request or response, unlike an order that has its own `headers` field. */
function isHttpMessage(value: JsonObject): value is JsonObject & { headers: JsonObject } {
	const { headers } = value;
	return (
		isObject(headers) && ('host' in headers || 'webhookUrl' in value || 'statusMessage' in value)
	);
}

/** `value` without the credential headers and cookies of any HTTP message in it. Unchanged parts are shared. */
export function redactHeaders<T>(value: T, isKept?: HeaderFilter): T {
	if (typeof value !== 'object' || value === null) return value;
	let changes: Array<[string, unknown]> | undefined;
	for (const [name, inner] of Object.entries(value)) {
		const isHeaders = name === 'headers' && isHttpMessage(value as JsonObject);
		const redacted: unknown = isHeaders
			? redactValues(inner as JsonObject, isKept)
			: redactHeaders(inner, isKept);
		if (!Object.is(redacted, inner)) (changes ??= []).push([name, redacted]);
	}
	if (!changes) return value;
	const changed = Object.fromEntries(changes);
	return (
		Array.isArray(value) ? Object.assign([...value], changed) : { ...value, ...changed }
	) as T;
}

function redactValues(headers: JsonObject, isKept: HeaderFilter = () => true): JsonObject {
	const names = Object.keys(headers).filter((name) => isCredentialHeader(name) || !isKept(name));
	return names.length === 0
		? headers
		: { ...headers, ...Object.fromEntries(names.map((name) => [name, REDACTED])) };
}

/** Headers in which providers name the kind or the source of an event, which the body may omit. */
const EVENT_HEADER = /^x-[\w-]+-(event|event-type|event-key|topic|shop-domain)$/;

/** The item without the fields that differ between two deliveries of the same content. */
export function omitTransportFields(json: JsonObject): JsonObject {
	if (!isHttpMessage(json)) return json;
	const { headers, webhookUrl, executionMode, webhook, jwtPayload, ...content } = json;
	const kept = Object.entries(headers).filter(([name]) => EVENT_HEADER.test(name));
	return { ...content, ...(kept.length > 0 && { headers: Object.fromEntries(kept) }) };
}
