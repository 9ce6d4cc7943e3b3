import type { INodeExecutionData } from 'n8n-workflow';
import { getEarlierNodes, getReplayPath } from '../../lib/core/analyzer/replay-path.ts';
import { getClaimRef } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { EarlierItems } from '../../lib/n8n/earlier-items.ts';
import { fieldPaths } from '../../lib/n8n/fields.ts';
import { Lineage, type Step, type TracedReplay } from '../../lib/n8n/lineage.ts';
import {
	safeBecauseField,
	safeHoursField,
	type SafetyReason,
} from '../../lib/n8n/safety-fields.ts';
import { ItemEncoder } from '../../lib/n8n/stored-item.ts';
import { fingerprintOf, type Key } from '../../lib/policy/key.ts';
import { paced } from '../../lib/policy/pace.ts';
import type { StoredItem } from '../../lib/policy/payload.ts';
import {
	findReplayedLetters,
	moveLetterToKey,
	type ReplayedLetter,
} from '../../lib/store/claim-replays.ts';
import type { Database } from '../../lib/store/database.ts';
import { readKeys } from '../../lib/store/key-rows.ts';
import type { ClaimRequest } from '../../lib/store/key-taking.ts';
import { compareField, leaseField, retentionField, safeField } from './claim-fields.ts';
import type { ClaimPlan } from './claim-plan.ts';
import { checkKeyVaries, keyReader, scopeField } from './key-fields.ts';

export interface ItemRequest extends ClaimRequest {
	index: number;
	/** What 'Safe to Repeat' declares for the item, if it is on. */
	safety?: { reason: SafetyReason; seconds: number };
}

/** An input item that cannot be claimed. */
export interface RejectedItem {
	index: number;
	scope?: string;
	replay?: TracedReplay;
	/** Absent for a replay that must not or cannot take its key. */
	error?: unknown;
	reason: 'invalid_item' | 'other_scope' | 'key_conflict';
}

/** Reads the input of one run of Claim or Skip Duplicates. */
export class ClaimInput {
	readonly requests: ItemRequest[] = [];
	readonly rejected: RejectedItem[] = [];
	readonly lineage: Lineage;
	readonly #batch: Batch;
	readonly #plan: ClaimPlan;
	readonly #confirmsAtOnce: boolean;
	readonly #earlierItems: EarlierItems;
	readonly #readKey: (index: number) => Promise<Key>;

	constructor(batch: Batch, plan: ClaimPlan, confirmsAtOnce: boolean) {
		this.#batch = batch;
		this.#plan = plan;
		this.#confirmsAtOnce = confirmsAtOnce;
		this.lineage = Lineage.of(batch.context);
		this.#earlierItems = new EarlierItems(
			this.lineage,
			new ItemEncoder(batch.context, this.lineage.graph),
		);
		this.#readKey = keyReader(batch);
	}

	encodeItem(index: number): Promise<StoredItem> {
		const earlierNodes = getEarlierNodes(this.lineage.graph, this.#plan.node);
		return this.#earlierItems.encodeItem(
			this.#batch.items[index]!,
			this.lineage.input(index),
			earlierNodes,
		);
	}

	saveSnapshots(db: Database): Promise<void> {
		return this.#earlierItems.saveSnapshots(db);
	}

	async readItems(db: Database): Promise<void> {
		const { items, parameters } = this.#batch;
		const replays = items.map((_, index) => this.lineage.findReplay(this.lineage.input(index)));
		const letters = await findReplayedLetters(
			db,
			replays.filter((replay) => !!replay),
		);
		for await (const [index, item] of paced(items.entries())) {
			const replay = replays[index];
			const leased = replay && letters.get(replay.id);
			let scope: string | undefined;
			try {
				scope = parameters.field(scopeField).name(index);
				const isOwn = replay && !this.#hasPassedClaim(index, replay.scope ?? scope);
				const letter = isOwn && leased?.token === replay.token ? leased : undefined;
				const isGenuine = isOwn && (letter !== undefined || replay.isTrusted);
				const key =
					isGenuine && (replay.scope ?? scope) !== scope
						? 'other_scope'
						: await this.#getKey(db, index, scope, letter);
				if (typeof key === 'string') this.rejected.push({ index, scope, replay, reason: key });
				else this.requests.push(await this.#createRequest(item, index, key, letter));
			} catch (error) {
				this.rejected.push({ index, scope, replay, error, reason: 'invalid_item' });
			}
		}
		await this.#useEarlierKeys(db);
	}

	/** Whether a Claim of `scope` has had the replayed item, so that this Claim is a later step. */
	#hasPassedClaim(index: number, scope: string): boolean {
		const isClaimed = ({ item, note }: Step) =>
			(!note?.replayed && getClaimRef(item)?.scope === scope) || undefined;
		const start = this.lineage.input(index);
		return (
			this.lineage.nearest(
				start,
				(step) => (step.note?.claimed || !step.task?.source.length ? isClaimed(step) : undefined),
				Boolean,
				`claim ${scope}`,
			).length > 0
		);
	}

	/** A replay keeps its key, unless its key fields were corrected. */
	async #getKey(
		db: Database,
		index: number,
		scope: string,
		letter?: ReplayedLetter,
	): Promise<Key | 'key_conflict'> {
		if (!letter?.keyId || letter.scope !== scope) {
			checkKeyVaries(this.#batch);
			return await this.#readKey(index);
		}
		const { id, keyId } = letter;
		const corrected = letter.isCorrected
			? await this.#readKey(index).catch(() => undefined)
			: undefined;
		if (!corrected || corrected.id === keyId) return { id: keyId, scope };
		return (await db.transaction((tx) => moveLetterToKey(tx, id, keyId, corrected)))
			? corrected
			: 'key_conflict';
	}

	async #createRequest(
		item: INodeExecutionData,
		index: number,
		key: Key,
		letter?: ReplayedLetter,
	): Promise<ItemRequest> {
		const { parameters } = this.#batch;
		const lease = parameters.option(leaseField);
		const isSafe = !this.#confirmsAtOnce && parameters.field(safeField).boolean(index);
		const safety = isSafe
			? {
					reason: parameters.field(safeBecauseField).choice<SafetyReason>(index),
					seconds: parameters.field(safeHoursField).number(index) * 3600,
				}
			: undefined;
		const stored = this.#confirmsAtOnce ? undefined : await this.encodeItem(index);
		return {
			index,
			key,
			fingerprint: fingerprintOf(item.json, fieldPaths(parameters.option(compareField), index)),
			itemForLetter: async () => stored ?? (await this.encodeItem(index)),
			leaseSeconds: lease.number(index) + (lease.isSet ? 0 : this.#plan.plannedWaitSeconds),
			retentionSeconds: parameters.option(retentionField).number(index) * 86_400,
			safety,
			safeSeconds:
				safety?.reason === 'harmless' || this.#plan.sendsKeyEverywhere
					? safety?.seconds
					: undefined,
			letterId: letter?.id,
			adoptsLetter: letter?.keyId === null && this.#coversReplay(index),
			item: stored,
		};
	}

	/** Whether confirming this claim proves that the replay is done, unlike a Claim on an unrelated branch. */
	#coversReplay(index: number): boolean {
		const { lineage } = this;
		const start = lineage.path(lineage.input(index)).find(({ note }) => note?.replayed);
		return !start || getReplayPath(lineage.graph, lineage.node(start)!).hasNoEffectBesideClaim;
	}

	/** Keeps the key under which an earlier release has stored an item. */
	async #useEarlierKeys(db: Database): Promise<void> {
		const rows = await readKeys(
			db,
			this.requests.flatMap(({ key }) => key.earlierId ?? []),
		);
		for (const request of rows.size > 0 ? this.requests : []) {
			const row = rows.get(request.key.earlierId ?? '');
			if (row && !row.pastRetention) request.key = { ...request.key, id: row.id };
		}
	}
}
