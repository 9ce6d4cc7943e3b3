import { hash } from 'node:crypto';
import type {
	IBinaryData,
	IBinaryKeyData,
	IDataObject,
	IExecuteFunctions,
	INodeExecutionData,
} from 'n8n-workflow';
import { listExpressions, listStrings } from '../core/analyzer/expressions.ts';
import type { WorkflowGraph } from '../core/analyzer/workflow-graph.ts';
import { getPackageType, isBuiltInNode } from '../core/analyzer/workflow-json.ts';
import type { HeaderFilter } from '../core/dead-letter/headers.ts';
import { isReplayRef } from '../core/idempotency/item-refs.ts';
import { isObject } from '../policy/json.ts';
import { MAX_BINARY_BYTES, checkSize, checkedPayload, type StoredItem } from '../policy/payload.ts';
import { isStandardHeader } from '../policy/redact.ts';

/** In the combined binary mode, n8n keeps references to an item's files in this JSON field. */
const COMBINED = '_files';

function isFile(value: unknown): value is IBinaryData {
	return isObject(value) && typeof value.id === 'string' && typeof value.mimeType === 'string';
}

type Files = Array<[string, IBinaryData]>;

/** An item's own JSON and its files, apart. */
export function contentOf({ json, binary }: INodeExecutionData): {
	json: IDataObject;
	files: Files;
} {
	const referenced = isObject(json[COMBINED]) ? Object.values(json[COMBINED]) : [];
	const combined = referenced.length > 0 && referenced.every(isFile);
	const own = combined || isReplayRef(json.deadLetter) ? { ...json } : json;
	if (combined) delete own[COMBINED];
	if (isReplayRef(json.deadLetter)) delete own.deadLetter;
	const files = combined ? { ...(json[COMBINED] as IBinaryKeyData), ...binary } : binary;
	return { json: own, files: files ? Object.entries(files) : [] };
}

/** The size of the files in bytes. It throws past the limit, before any of them is read. */
async function measureFiles(context: IExecuteFunctions, files: Files): Promise<number> {
	let total = 0;
	for (const [, { id, bytes, data }] of files) {
		total += id
			? (bytes ?? (await context.helpers.getBinaryMetadata(id)).fileSize)
			: Buffer.byteLength(data, 'base64');
		checkSize(total, MAX_BINARY_BYTES, "The item's binary data");
	}
	return total;
}

/** Copies the files' bytes, because n8n deletes its own when it prunes the execution. */
async function readFiles(context: IExecuteFunctions, files: Files): Promise<Files> {
	const copies: Files = [];
	for (const [name, { id, ...file }] of files) {
		const bytes =
			id && (await context.helpers.binaryToBuffer(await context.helpers.getBinaryStream(id)));
		copies.push([name, bytes ? { ...file, data: bytes.toString('base64') } : file]);
	}
	return copies;
}

/** Whether this execution may read the item's files. n8n 3 denies those of another workflow. */
export async function canReadFiles(
	context: IExecuteFunctions,
	item: INodeExecutionData,
): Promise<boolean> {
	const ids = contentOf(item).files.flatMap(([, { id }]) => id ?? []);
	const probes = ids.map(async (id) => (await context.helpers.getBinaryStream(id)).destroy());
	return (await Promise.allSettled(probes)).every(({ status }) => status === 'fulfilled');
}

/** Header Auth can use any header name, so only standard headers and those that the workflow names are kept. */
function buildHeaderFilter(graph: WorkflowGraph): HeaderFilter | undefined {
	const usesHeaderAuth = graph.nodes.some(
		(node) => isBuiltInNode(node, 'webhook') && node.parameters?.authentication === 'headerAuth',
	);
	if (!usesHeaderAuth) return undefined;
	const sources = graph.nodes.flatMap((node) =>
		getPackageType(node) || graph.getFacts(node).code
			? listStrings(node.parameters)
			: listExpressions(node.parameters),
	);
	const words = new Set(
		sources
			.join(' ')
			.toLowerCase()
			.match(/[\w-]+/g),
	);
	return (name) => isStandardHeader(name) || words.has(name.toLowerCase());
}

/** Prepares items for storage. It holds none of their files in memory. */
export class ItemEncoder {
	readonly #context: IExecuteFunctions;
	readonly #keptHeaders?: HeaderFilter;

	constructor(context: IExecuteFunctions, graph: WorkflowGraph) {
		this.#context = context;
		this.#keptHeaders = graph.memoize(buildHeaderFilter, undefined);
	}

	async encodeItem(item: INodeExecutionData, includesFiles = true): Promise<StoredItem> {
		const { json, files } = contentOf(item);
		const stored = checkedPayload(json, this.#keptHeaders);
		if (files.length === 0 || !includesFiles) return stored;
		const length = Math.ceil((await measureFiles(this.#context, files)) / 3) * 4;
		const read = async () =>
			JSON.stringify(Object.fromEntries(await readFiles(this.#context, files)));
		return { ...stored, files: { length, read } };
	}
}

/** A digest of each file's content, in the order of their names. */
export async function fileDigests(
	context: IExecuteFunctions,
	item: INodeExecutionData,
): Promise<string[]> {
	const { files } = contentOf(item);
	await measureFiles(context, files);
	const copies = await readFiles(context, files);
	return copies.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, { data }]) => hash('sha256', data));
}

export function restoreFiles(files: string | null): IBinaryKeyData | undefined {
	return files === null ? undefined : (JSON.parse(files) as IBinaryKeyData);
}
