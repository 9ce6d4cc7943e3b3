import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ITriggerFunctions } from 'n8n-workflow';
import type { Database } from '../../lib/store/database.ts';
import {
	confirmNotices,
	leaseNotices,
	postponeNotices,
	renewNotices,
	type LeasedNotice,
	type NoticeLease,
} from '../../lib/store/notices.ts';
import { patiently } from '../../lib/store/patience.ts';
import { alertOn } from './alerts.ts';
import { deliver } from './deliver.ts';
import type { Settings } from './settings.ts';

/** Short, so that the notices of a killed process soon come due again. A live one renews it. */
const LEASE = { seconds: 30, fresh: 100, retried: 5 };
/** Up to this many notices get an execution each, so that one that fails repeats no other. */
const MAX_RUNNING = 10;
const CLOSE_WAIT_MS = 10_000;
/** Longer than the longest pause between tries. After it, another watchdog has taken the notice. */
const FAILING_MS = 360_000;

/** Sends due notices into the workflow, and records which of them were delivered. */
export class Courier {
	readonly #context: ITriggerFunctions;
	readonly #db: Database;
	readonly #settings: Settings;
	readonly #running = new Set<Promise<void>>();
	#failedAt = -Infinity;

	constructor(context: ITriggerFunctions, db: Database, settings: Settings) {
		this.#context = context;
		this.#db = db;
		this.#settings = settings;
	}

	/** Whether the last execution to end failed, and its notice may still be undelivered. */
	get failing(): boolean {
		return performance.now() - this.#failedAt < FAILING_MS;
	}

	/** Returns how many notices it sent. */
	async send(): Promise<number> {
		if (this.#running.size >= MAX_RUNNING) return 0;
		const lease = { ...LEASE, token: randomUUID() };
		const notices = await leaseNotices(this.#db, this.#settings.kinds, lease);
		const fresh = notices.filter(({ failedDeliveries }) => failedDeliveries === 0);
		const together = fresh.length > MAX_RUNNING ? fresh : [];
		const singles = notices
			.filter((notice) => !together.includes(notice))
			.map((notice) => [notice]);
		for (const part of together.length > 0 ? [together, ...singles] : singles) {
			const carrying = this.#carry(part, lease)
				.catch((error: Error) =>
					this.#context.logger.warn(`An alert may be sent again: ${error.message}`),
				)
				.finally(() => this.#running.delete(carrying));
			this.#running.add(carrying);
		}
		return notices.length;
	}

	/** Lets running deliveries be recorded before n8n stops, so that a restart repeats none. */
	async finish(): Promise<void> {
		await Promise.race([
			Promise.all(this.#running),
			sleep(CLOSE_WAIT_MS, undefined, { ref: false }),
		]);
	}

	async #carry(notices: LeasedNotice[], lease: NoticeLease): Promise<void> {
		const { environment, reminderSeconds } = this.#settings;
		const alerts = notices.map((notice) => alertOn(notice, environment));
		const renew = () => renewNotices(this.#db, notices, lease);
		const delivered = await deliver(this.#context, alerts, renew);
		this.#failedAt = delivered ? -Infinity : performance.now();
		await patiently(() =>
			delivered
				? confirmNotices(this.#db, notices, lease.token, reminderSeconds)
				: postponeNotices(this.#db, notices, lease.token),
		);
	}
}
