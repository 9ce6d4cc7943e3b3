import type { Attempt } from '../../policy/failure.ts';
import type { JsonObject } from '../../policy/json.ts';
import type { FailureClass } from '../../policy/known-messages.ts';

// The parts of n8n's run data that the analyzer reads. n8n's own types are assignable to these.

export interface RunSource {
	previousNode: string;
	previousNodeOutput?: number;
	previousNodeRun?: number;
}

export interface PairedItem {
	item: number;
	input?: number;
	sourceOverwrite?: RunSource;
}

export interface RunItem {
	json: JsonObject;
	binary?: object;
	error?: unknown;
	pairedItem?: PairedItem | PairedItem[] | number;
}

/** On an item that Backoff Wait sends round again. */
export interface RetryMetadata {
	node: string;
	history: Attempt[];
	retries: number;
	startedAt: number;
	lastDelayMs?: number;
}

/** On an item that leaves Confirm. */
export interface ConfirmMetadata {
	scopes: string[];
	acceptsFailures?: boolean;
}

/**
 * What a node tells later nodes about one output item without changing the item's JSON. It is saved
 * with the execution, so the property names are a stored format.
 */
export interface ItemMetadata {
	fault?: { message: string; temporary: boolean; beforeWork: boolean };
	retry?: RetryMetadata;
	claimed?: boolean;
	/** Until when the destination remembers the key, if the claim relies on that. In epoch milliseconds. */
	keyValidUntil?: number;
	leaseSeconds?: number;
	confirmsElsewhere?: boolean;
	confirm?: ConfirmMetadata;
	blocked?: boolean;
	lettered?: boolean;
	replayed?: boolean;
	[entry: string]: unknown;
}

export interface RunMetadata {
	/** By output index, then by item index. */
	reliabilityNotes?: Array<Array<ItemMetadata | null>>;
	/** The classes that a user's 'Treat as' rules gave to failed items, by `output:index`. */
	reliabilityClasses?: Record<string, FailureClass>;
	/** Set on a run that Dead Letter Trigger restored from an earlier execution. */
	reliabilityRestored?: boolean;
}

/** One run of one node. It has no `data` if its error stopped the execution. */
export interface RunTask<Item extends RunItem = RunItem> {
	startTime: number;
	executionTime: number;
	source: Array<RunSource | null>;
	data?: { main?: Array<Item[] | null> };
	error?: unknown;
	metadata?: object;
}

export type RunData<Item extends RunItem = RunItem> = Record<string, Array<RunTask<Item>>>;

export const getRunMetadata = (task: RunTask | undefined): RunMetadata => task?.metadata ?? {};

/** One item as one run of a node put it out. `task` is absent where n8n kept no record of the run. */
export interface Step<Item extends RunItem = RunItem> {
	node: string;
	run: number;
	/** -1 for the stand-in that represents an error which stopped the execution. */
	output: number;
	index: number;
	item: Item;
	task?: RunTask<Item>;
	note?: ItemMetadata;
}

/** Output items of one run that were made from the same input items. */
export interface Link<Item extends RunItem = RunItem> {
	parents: Array<Step<Item>>;
	children: Array<Step<Item>>;
	/** Whether some of the parents may have no part in any of the children. */
	isLossy?: boolean;
	/** Whether the child is the empty item that Always Output Data adds beside another output's items. */
	isPlaceholder?: boolean;
}

export function isEmptyItem({ json, binary = {} }: RunItem): boolean {
	return Object.keys(json).length === 0 && Object.keys(binary).length === 0;
}
