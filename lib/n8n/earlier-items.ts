import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { INodeExecutionData, IPairedItemData } from 'n8n-workflow';
import type { EarlierNode } from '../core/analyzer/replay-path.ts';
import { encodeContext, type ContextEntry } from '../core/dead-letter/replay-context.ts';
import type { JsonObject } from '../policy/json.ts';
import {
	LARGE_ITEM,
	MAX_CONTEXT_BYTES,
	checkSize,
	sizeOf,
	type StoredItem,
} from '../policy/payload.ts';
import type { Session } from '../store/session.ts';
import { insertSnapshots, type Snapshot } from '../store/snapshots.ts';
import type { Lineage, Step } from './lineage.ts';
import { contentOf, type ItemEncoder } from './stored-item.ts';

/** Collects, for the items of one run, the items of earlier nodes that their replays will need. */
export class EarlierItems {
	readonly #lineage: Lineage;
	readonly #encoder: ItemEncoder;
	/** By the first step in each, and then by what else it holds. A batch mostly shares its ancestors. */
	readonly #snapshots = new Map<Step, Map<unknown, Snapshot>>();
	readonly #largeSteps = new Set<Step>();

	constructor(lineage: Lineage, encoder: ItemEncoder) {
		this.#lineage = lineage;
		this.#encoder = encoder;
	}

	/** `item`, which arrived as `step`, with the items of `nodes` that go with it. */
	async encodeItem(
		item: INodeExecutionData,
		step: Step,
		nodes: EarlierNode[],
		includesFiles = true,
	): Promise<StoredItem> {
		const stored = await this.#encoder.encodeItem(item, includesFiles);
		const entries: ContextEntry[] = [];
		for (const node of nodes) {
			const entry = await this.#createEntry(item, step, {
				...node,
				readsBinary: node.readsBinary && includesFiles,
			});
			if (entry) entries.push(entry);
		}
		return entries.length > 0 ? { ...stored, context: encodeContext(entries) } : stored;
	}

	/** Stores the items that are too large to repeat in each row. Call it before the rows are written. */
	async saveSnapshots(db: Session): Promise<void> {
		const snapshots = [...this.#snapshots.values()].flatMap((each) => [...each.values()]);
		await insertSnapshots(db, snapshots);
	}

	/** The item of node `name` that `step` was made from, also where a replay has restored it. */
	#findAncestor(from: Step, name: string): Step | undefined {
		const match = (step: Step) =>
			step.node === name ? step : step.note?.replayed ? this.#findRestored(step, name) : undefined;
		const found = this.#lineage.nearest(from, match, (step) => step, `earlier ${name}`);
		return found.length === 1 ? found[0] : undefined;
	}

	#findRestored(from: Step | undefined, name: string): Step | undefined {
		if (!from || from.node === name) return from;
		const { item, sourceOverwrite } = (from.item.pairedItem ?? {}) as IPairedItemData;
		return this.#findRestored(this.#lineage.execution.getSteps(sourceOverwrite)[item], name);
	}

	async #createEntry(
		item: INodeExecutionData,
		step: Step,
		{ name, selectors, readsBinary }: EarlierNode,
	): Promise<ContextEntry | undefined> {
		const { execution } = this.#lineage;
		const ancestor = this.#findAncestor(step, name);
		const run = execution.getRun(name, ancestor?.run ?? execution.getTasks(name).length - 1);
		const all =
			(ancestor ? run?.outputs[ancestor.output] : run?.outputs.find(({ length }) => length > 0)) ??
			[];
		const own = ancestor ?? (selectors.has('position') ? all[step.index] : undefined);
		const selected = selectors.has('all')
			? all
			: [
					...new Set([selectors.has('first') && all[0], own, selectors.has('last') && all.at(-1)]),
				].filter((each) => !!each);
		const [first] = selected;
		if (!first || first.output < 0) return undefined;

		const location = { node: name, output: first.output };
		const inline = selected.length === 1 && (await this.#encodeInline(item, first, readsBinary));
		if (inline) return { ...location, ...inline };
		const byContent = this.#snapshots.getOrInsertComputed(first, () => new Map());
		const variant = selected === all ? all : own;
		const snapshot =
			byContent.get(variant) ?? (await this.#createSnapshot(name, selected, readsBinary));
		byContent.set(variant, snapshot);
		return {
			...location,
			snapshot: snapshot.id,
			index: !own ? -1 : selected === all ? own.index : selected.indexOf(own),
		};
	}

	/** The earlier item without the fields that the payload holds too, if the rest is small. */
	async #encodeInline(item: INodeExecutionData, earlier: Step, readsBinary: boolean) {
		if (this.#largeSteps.has(earlier)) return undefined;
		const [own, { json, files }] = [contentOf(item), contentOf(earlier.item)];
		const needsFiles = readsBinary && files.length > 0;
		const shared = Object.keys(json).filter(
			(field) => Object.hasOwn(own.json, field) && isDeepStrictEqual(json[field], own.json[field]),
		);
		// Null in place of each shared field keeps the order of the fields.
		const placeholders = Object.fromEntries(shared.map((field) => [field, null]));
		const redacted = (
			await this.#encoder.encodeItem({ json: { ...json, ...placeholders } }, false)
		).payload();
		if (redacted.length >= LARGE_ITEM || (needsFiles && !isDeepStrictEqual(files, own.files))) {
			this.#largeSteps.add(earlier);
			return undefined;
		}
		return {
			json: JSON.parse(redacted) as JsonObject,
			shared,
			...(needsFiles && { sharesFiles: true }),
		};
	}

	async #createSnapshot(name: string, steps: Step[], readsBinary: boolean): Promise<Snapshot> {
		const items: StoredItem[] = [];
		for (const { item } of steps) items.push(await this.#encoder.encodeItem(item, readsBinary));
		const length = items.reduce((sum, item) => sum + sizeOf(item), 0);
		checkSize(
			length,
			MAX_CONTEXT_BYTES,
			`The output of "${name}", which a later node reads and a replay needs,`,
		);
		const read = async () => {
			const texts: string[] = [];
			for (const { payload, files } of items)
				texts.push(`{"json":${payload()}${files ? `,"binary":${await files.read()}` : ''}}`);
			return `[${texts.join()}]`;
		};
		return { id: randomUUID(), length, read };
	}
}
