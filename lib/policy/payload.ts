import { redactHeaders, type HeaderFilter } from '../core/dead-letter/headers.ts';
import type { JsonObject } from './json.ts';
import { Problem } from './problem.ts';

const MAX_PAYLOAD_BYTES = 32 * 1024 * 1024;
export const MAX_BINARY_BYTES = 64 * 1024 * 1024;
export const MAX_CONTEXT_BYTES = 128 * 1024 * 1024;
const MAX_NESTING = 500;

/** From this many characters on, an item's size decides what it costs to store. */
export const LARGE_ITEM = 4096;

/** An item that is fit to be stored. Large parts are encoded or read only when their statement is sent. */
export interface StoredItem {
	payload: () => string;
	payloadLength: number;
	/** Its binary data as JSON with base64 content. */
	files?: { length: number; read: () => Promise<string> };
	/** The items of earlier nodes that a replay must restore, as JSON. */
	context?: string;
}

export function sizeOf(item: StoredItem | undefined): number {
	return item ? item.payloadLength + (item.files?.length ?? 0) + (item.context?.length ?? 0) : 0;
}

/** The `files` column of each item, read one item at a time. */
export async function readFileColumn(items: Array<StoredItem | undefined>) {
	const column: Array<string | undefined> = [];
	for (const item of items) column.push(item?.files && (await item.files.read()));
	return column;
}

function isDeeperThan(value: unknown, levels: number): boolean {
	if (typeof value !== 'object' || value === null) return false;
	return levels === 0 || Object.values(value).some((inner) => isDeeperThan(inner, levels - 1));
}

export function checkNesting(value: unknown, label: string): void {
	if (!isDeeperThan(value, MAX_NESTING)) return;
	throw new Problem(
		`${label} is nested more than ${MAX_NESTING} levels deep, or refers to itself`,
		'Flatten or remove the nested field before this node',
	);
}

export function checkSize(bytes: number, limit: number, label: string): void {
	if (bytes <= limit) return;
	throw new Problem(
		`${label} is larger than ${limit >= 1024 ** 2 ? `${limit / 1024 ** 2} MiB` : `${limit / 1024} KiB`}`,
		'Keep large content in a file store, and pass on its address instead',
	);
}

/** JSON.stringify escapes NUL and lone surrogates, so the text suits Postgres and comes back unchanged. */
export function encodeJson(value: unknown, label = 'The item', limit = MAX_PAYLOAD_BYTES): string {
	checkNesting(value, label);
	const text = JSON.stringify(value);
	if (text.length * 3 > limit) checkSize(Buffer.byteLength(text), limit, label);
	return text;
}

const constantly = (text: string) => () => text;

/**
 * Encodes an item without its credential headers. A large one is encoded again when its statement is
 * sent, so that a batch is never in memory twice.
 */
export function checkedPayload(json: JsonObject, keptHeaders?: HeaderFilter): StoredItem {
	const whole = encodeJson(json);
	const stored = whole.includes('"headers":') ? redactHeaders(json, keptHeaders) : json;
	const text = stored === json ? whole : JSON.stringify(stored);
	return {
		payload: text.length < LARGE_ITEM ? constantly(text) : () => JSON.stringify(stored),
		payloadLength: text.length,
	};
}
