import { isFullResponse, triggeredError } from './evidence.ts';
import { isObject, type JsonObject } from './json.ts';
import { STATUS_SENTENCES } from './known-messages.ts';

const ENGINE_TEXT =
	/ \[line \d+[^\]]*\]$|^aborted$|^Invalid JSON in response body| is not valid JSON/;
const ERROR_FIELDS = ['error', 'message', 'details'];

/** The shape that n8n itself takes for a failure: an error and nothing of the item. */
export function isBareError(json: JsonObject): boolean {
	return Boolean(json.error) && Object.keys(json).every((key) => ERROR_FIELDS.includes(key));
}

/** A body that says no although its status says yes. */
function isRefusal(body: unknown): boolean {
	if (!isObject(body)) return false;
	return (
		isBareError(body) || (Boolean(body.error) && (body.ok === false || body.success === false))
	);
}

/** Whether `error` was written by n8n, unlike an order's own field of that name. */
function hasEngineError({ error }: JsonObject): boolean {
	if (typeof error === 'string') {
		return ENGINE_TEXT.test(error) || STATUS_SENTENCES.some(([s]) => error.startsWith(s));
	}
	return isObject(error) && typeof error.name === 'string' && error.name.endsWith('Error');
}

/** Judges by shape alone, for items whose lineage does not tell. */
export function looksFailed(json: JsonObject): boolean {
	if (isFullResponse(json)) return (json.statusCode as number) >= 400 || isRefusal(json.body);
	return isRefusal(json) || hasEngineError(json) || triggeredError(json) !== undefined;
}

/** What is left of the item in a failure whose original cannot be traced. It holds no secret. */
export function withoutError(json: JsonObject): JsonObject {
	if (isFullResponse(json)) return { ...json, headers: {} };
	if (triggeredError(json) || isBareError(json)) return {};
	if (!hasEngineError(json)) return json;
	const { error, details, ...rest } = json;
	return isObject(details) && 'httpCode' in details
		? rest
		: { ...rest, ...(details !== undefined && { details }) };
}
