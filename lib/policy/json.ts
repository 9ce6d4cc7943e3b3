export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
	return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isScalar(value: unknown): value is string | number | boolean {
	return ['string', 'number', 'boolean'].includes(typeof value);
}

/** The value if it is an object, or else one with no fields. */
export function fieldsOf(value: unknown): JsonObject {
	return isObject(value) ? value : {};
}

/** Whether a number is beyond those that JavaScript keeps exactly. */
export function isRounded(value: unknown): boolean {
	return typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
}
