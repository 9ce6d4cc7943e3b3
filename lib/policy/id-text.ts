import { fieldValue } from './fields.ts';
import type { JsonObject } from './json.ts';

/** A text, or a number as text. */
export function scalarText(value: unknown): string | undefined {
	return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
}

/** The ID in a field, which a webhook's item and a full response hold under `body`. */
export function idAt(json: JsonObject, path: string | undefined): string | undefined {
	return path ? scalarText(fieldValue(json, path) ?? fieldValue(json, `body.${path}`)) : undefined;
}
