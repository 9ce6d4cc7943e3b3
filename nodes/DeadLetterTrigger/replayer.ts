import { randomUUID } from 'node:crypto';
import type { INodeExecutionData, IRun, ITriggerFunctions } from 'n8n-workflow';
import { getRepeatRisk } from '../../lib/core/analyzer/outcome-rules.ts';
import type { ReplayRef } from '../../lib/core/idempotency/item-refs.ts';
import { emitAndWait } from '../../lib/n8n/emit.ts';
import { analyzeExecution, getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import { keepUp } from '../../lib/n8n/upkeep.ts';
import type { Database } from '../../lib/store/database.ts';
import { touchConsumer, type Consumer } from '../../lib/store/listeners.ts';
import {
	endReplay,
	leaseLetters,
	markReplayHarmless,
	renewLetters,
} from '../../lib/store/replays.ts';
import { buildReplayItems } from './letter-items.ts';

export interface ReplaySettings extends Consumer {
	batchSize: number;
	perMinute: number;
	guarded: boolean;
	/** The Webhook nodes that the workflow names after the trigger. */
	webhooks: string[];
}

/** Letters that are leased to one replay. */
export interface ReplayBatch {
	ids: number[];
	token: string;
	items: INodeExecutionData[];
}

const IDLE_MS = 2000;
const BUSY_MS = 200;
/**
 * Short, so that a lost replay frees its letters soon. Behind a Claim it is never renewed, because the
 * pending key holds the letter from then on, and a second replay would only be a Duplicate.
 */
const LEASE_SECONDS = 45;
const LONGEST_REPLAY_SECONDS = 900;
/** More would fill the workers while a service is slow. */
const MAX_RUNNING = 3;
/** A batch that has run this long no longer holds up the queue. */
const SLOW_MS = 60_000;

export async function leaseBatch(
	db: Database,
	settings: ReplaySettings,
	requestedOnly = false,
): Promise<ReplayBatch> {
	const { batchSize, guarded, webhooks } = settings;
	const token = randomUUID();
	const letters = await leaseLetters(db, settings, batchSize, {
		token,
		seconds: LEASE_SECONDS,
		guarded,
		requestedOnly,
	});
	return {
		ids: letters.map(({ id }) => id),
		token,
		items: await buildReplayItems(db, letters, token, webhooks),
	};
}

/** The letters for which an execution provably ran no effect outside a Claim. */
export function findHarmlessReplays(lineage: Lineage, triggerName: string): number[] {
	return lineage.execution.getSteps({ previousNode: triggerName }).flatMap((step) => {
		const outcome = lineage.outcomes.getUnclaimedOutcome(step);
		const { effects } = getRepeatRisk(
			lineage.graph,
			outcome,
			{},
			{ countsAlerts: true, countsPending: true },
		);
		return step.note?.replayed && effects.length === 0
			? (step.item.json.deadLetter as ReplayRef).id
			: [];
	});
}

/** Sends one queue's due letters into the workflow, and holds their lease while they run. */
export class Replayer {
	readonly #context: ITriggerFunctions;
	readonly #db: Database;
	readonly #settings: ReplaySettings;
	readonly #running = new Map<string, number>();
	/** Tells this publication from an earlier one, whose settings may differ. */
	readonly #startedAt = performance.now();
	#nextBatchAt = 0;

	constructor(context: ITriggerFunctions, db: Database, settings: ReplaySettings) {
		this.#context = context;
		this.#db = db;
		this.#settings = settings;
	}

	/** One poll. Returns the milliseconds until the next. */
	async round(): Promise<number> {
		const { id, batchSize, perMinute } = this.#settings;
		keepUp(this.#db, this.#context.logger);
		if (this.#db.isDue(`consumer ${id} ${this.#startedAt}`, 20))
			await touchConsumer(this.#db, this.#settings);

		const now = performance.now();
		if (now < this.#nextBatchAt) return Math.min(this.#nextBatchAt - now, IDLE_MS);
		const busy =
			this.#running
				.values()
				.filter((started) => now - started < SLOW_MS)
				.toArray().length >= MAX_RUNNING;
		if (busy && this.#running.size >= 2 * MAX_RUNNING) return BUSY_MS;
		// A person's request does not queue behind slow scheduled batches.
		const { count: sent } = await this.send(busy ? 'requested' : 'due');
		this.#nextBatchAt = now + (sent * 60_000) / perMinute;
		if (sent === batchSize) return 0;
		return busy ? BUSY_MS : IDLE_MS;
	}

	/** Leases and emits one batch. Returns its size, and a promise for the end of its replay. */
	async send(which: 'due' | 'requested'): Promise<{ count: number; ended?: Promise<void> }> {
		const batch = await leaseBatch(this.#db, this.#settings, which === 'requested');
		if (batch.ids.length === 0) return { count: 0 };

		const ended = this.#replay(batch).catch((error: Error) =>
			this.#context.logger.warn(
				`Replayed letters are taken back when their lease ends: ${error.message}`,
			),
		);
		return { count: batch.ids.length, ended };
	}

	async #replay({ ids, token, items }: ReplayBatch): Promise<void> {
		const renew = () => renewLetters(this.#db, ids, token, LEASE_SECONDS);
		this.#running.set(token, performance.now());
		const run = await emitAndWait(this.#context, items, {
			longestSeconds: LONGEST_REPLAY_SECONDS,
			renew: this.#settings.guarded ? undefined : renew,
		}).finally(() => this.#running.delete(token));
		// Recovery takes the letters back, because their lease is no longer renewed.
		if (run === 'overdue') return;

		const waitTill = run?.waitTill ?? run?.data.waitTill;
		if (waitTill) {
			const seconds = Math.min((new Date(waitTill).getTime() - Date.now()) / 1000, 30 * 86_400);
			await renewLetters(this.#db, ids, token, seconds + LONGEST_REPLAY_SECONDS);
		} else {
			const isLost = run === undefined || run.status === 'crashed';
			if (!isLost && !this.#settings.guarded) await this.#markHarmlessLetters(run, token);
			await endReplay(this.#db, ids, token, isLost);
		}
	}

	async #markHarmlessLetters({ data }: IRun, token: string): Promise<void> {
		const lineage = new Lineage(
			analyzeExecution(getWorkflowGraph(this.#context), data.resultData.runData),
		);
		const ids = findHarmlessReplays(lineage, this.#context.getNode().name);
		if (ids.length > 0) await markReplayHarmless(this.#db, ids, token);
	}
}
