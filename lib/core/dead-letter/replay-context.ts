import { isDeepStrictEqual } from 'node:util';
import { isObject, isScalar, type JsonObject } from '../../policy/json.ts';

// A replay starts in the middle of a workflow, so the items of the earlier nodes that its expressions
// name are stored with the letter. These types are a stored format.

/** An earlier node's item, as a snapshot holds it. Binary data has its content in base64. */
export interface EarlierItem {
	json: JsonObject;
	binary?: object;
}

export type ContextEntry = { node: string; output: number } & (
	| {
			/** The item's JSON, with null for each field in `shared`. */
			json: JsonObject;
			/** The fields that have the payload's value, which are stored once and follow its edits. */
			shared: string[];
			sharesFiles?: boolean;
	  }
	| {
			/** The row of `reliability_snapshots` that holds the items. Many letters can refer to one. */
			snapshot: string;
			/** Which of them the letter's item was made from, or -1. */
			index: number;
	  }
);

/** The `context` column. The entries are text, because jsonb refuses NUL and reorders properties. */
export interface StoredContext {
	entries: string;
	snapshots?: string[];
}

export function encodeContext(entries: ContextEntry[]): string | undefined {
	if (entries.length === 0) return undefined;
	const snapshots = entries.flatMap((entry) => ('snapshot' in entry ? entry.snapshot : []));
	const context: StoredContext = {
		entries: JSON.stringify(entries),
		...(snapshots.length > 0 && { snapshots }),
	};
	return JSON.stringify(context);
}

/** One earlier node's output, ready to be put back into an execution. */
export interface RestoredOutput {
	node: string;
	output: number;
	items: EarlierItem[];
	index: number;
	sharesFiles?: boolean;
}

type Correction = { name: string; before: unknown; after: unknown };

/** The scalar fields that an edit changed. */
function findCorrections(before: unknown, after: unknown, name = ''): Correction[] {
	if (isScalar(before))
		return before === after || after === undefined ? [] : [{ name, before, after }];
	if (typeof before !== 'object' || !before || typeof after !== 'object' || !after) return [];
	return Object.entries(before).flatMap(([key, inner]) =>
		findCorrections(inner, (after as JsonObject)[key], Array.isArray(before) ? name : key),
	);
}

/** Corrects each field that has the name and the old value of an edited one, wherever a node moved it. */
function applyCorrections(value: unknown, corrections: Correction[], name = ''): unknown {
	if (Array.isArray(value)) return value.map((inner) => applyCorrections(inner, corrections, name));
	if (isObject(value))
		return Object.fromEntries(
			Object.entries(value).map(([key, inner]) => [key, applyCorrections(inner, corrections, key)]),
		);
	const matches = corrections.filter((each) => each.name === name && each.before === value);
	const isUnambiguous =
		matches.length > 0 && matches.every(({ after }) => isDeepStrictEqual(after, matches[0]!.after));
	return isUnambiguous ? matches[0]!.after : value;
}

/** The earlier items of one letter. An edit of its payload applies to them too. */
export function restoreContext(
	context: StoredContext,
	{ payload, originalPayload }: { payload: JsonObject; originalPayload: JsonObject | null },
	snapshots: Map<string, EarlierItem[]>,
): RestoredOutput[] {
	const corrections = findCorrections(originalPayload, payload);
	const correct = (json: JsonObject) =>
		corrections.length > 0 ? (applyCorrections(json, corrections) as JsonObject) : json;
	return (JSON.parse(context.entries) as ContextEntry[]).flatMap((entry): RestoredOutput[] => {
		const { node, output } = entry;
		if ('snapshot' in entry) {
			const { index, snapshot } = entry;
			const items = snapshots.get(snapshot);
			const own = items?.[index];
			return items
				? [
						{
							node,
							output,
							index,
							items: own ? items.with(index, { ...own, json: correct(own.json) }) : items,
						},
					]
				: [];
		}
		const shared = Object.fromEntries(entry.shared.map((name) => [name, payload[name]]));
		const items = [{ json: { ...correct(entry.json), ...shared } }];
		return [{ node, output, index: 0, items, sharesFiles: entry.sharesFiles }];
	});
}
