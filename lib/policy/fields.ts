import get from 'lodash/get';
import { readList } from './input.ts';
import { fieldsOf, type JsonObject } from './json.ts';

/** Reads a list of field paths, also as they look when copied from an expression. */
export function readFieldPaths(value: unknown, label: string): string[] {
	return readList(value, label).map((path) =>
		path.replace(/^=?\{\{\s*|\s*\}\}$/g, '').replace(/^\$json\b\.?/, ''),
	);
}

export function exactValue(json: JsonObject, path: string): unknown {
	const value = get(json, path);
	return typeof value === 'function' ? undefined : value;
}

/** n8n writes header names in lower case, and providers' manuals do not. */
export function fieldValue(json: JsonObject, path: string): unknown {
	const value = exactValue(json, path);
	if (value !== undefined || !/^headers\b/.test(path)) return value;
	return exactValue(json, path.toLowerCase());
}

/** The path in the item's own letter case, if the item has it in any. */
function inItemsCase(json: JsonObject, path: string): string | undefined {
	const spelled: string[] = [];
	let value: unknown = json;
	for (const part of path.toLowerCase().split('.')) {
		const name = Object.keys(fieldsOf(value)).find((key) => key.toLowerCase() === part);
		if (name === undefined) return undefined;
		spelled.push(name);
		value = (value as JsonObject)[name];
	}
	return spelled.join('.');
}

/** How to write a path that the item has in another letter case, or that is several without commas. */
export function respelled(json: JsonObject, path: string): string | undefined {
	const words = path.split(/\s+/).map((word) => inItemsCase(json, word));
	const spelling = inItemsCase(json, path) ?? (words.every(Boolean) ? words.join(', ') : path);
	return spelling === path ? undefined : spelling;
}

/** A field of the item that the user may have meant by a path that it lacks. */
export function similarField(json: JsonObject, path: string): string | undefined {
	const inBody = fieldValue(json, `body.${path}`) !== undefined;
	return respelled(json, path) ?? (inBody ? `body.${path}` : undefined);
}

/** The values at `paths`, for a record that must be written even if a path is mistyped. */
export function pickFields(json: JsonObject, paths: string[]): JsonObject {
	const meant = paths.flatMap((path) =>
		fieldValue(json, path) === undefined ? (respelled(json, path)?.split(', ') ?? path) : path,
	);
	return Object.fromEntries(meant.map((path) => [path, fieldValue(json, path)]));
}
