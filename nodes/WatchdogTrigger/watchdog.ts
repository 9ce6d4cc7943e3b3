import { DateTime } from 'luxon';
import type { ITriggerFunctions } from 'n8n-workflow';
import { ping } from '../../lib/n8n/ping.ts';
import { keepUp, pruneWatching } from '../../lib/n8n/upkeep.ts';
import { afterDeclaring } from '../../lib/policy/job.ts';
import { nextRun } from '../../lib/policy/schedule.ts';
import type { Database } from '../../lib/store/database.ts';
import { writeDigest } from '../../lib/store/digest.ts';
import type { Limits } from '../../lib/store/findings.ts';
import { changeJobs } from '../../lib/store/jobs.ts';
import { sweep } from '../../lib/store/sweep.ts';
import { Courier } from './courier.ts';
import { Outage } from './outage.ts';
import type { Settings } from './settings.ts';

const IDLE_MS = 2000;
const BUSY_MS = 300;
const PING_MS = 60_000;

/** One published trigger. All that it knows of incidents is in the database, so several can run. */
export class Watchdog {
	readonly #context: ITriggerFunctions;
	readonly #db: Database;
	readonly #settings: Settings;
	readonly #courier: Courier;
	readonly #outage: Outage;
	#limits?: Limits;
	#pingedAt = -Infinity;

	constructor(context: ITriggerFunctions, db: Database, settings: Settings) {
		this.#context = context;
		this.#db = db;
		this.#settings = settings;
		this.#courier = new Courier(context, db, settings);
		this.#outage = new Outage(context, settings);
	}

	/** One poll. Returns the milliseconds until the next. */
	async round(): Promise<number> {
		try {
			const sent = await this.#check();
			this.#outage.succeeded(new Date());
			this.#ping();
			return sent > 0 && !this.#courier.failing ? BUSY_MS : IDLE_MS;
		} catch (fault) {
			this.#outage.failed(fault, new Date());
			throw fault;
		}
	}

	finish(): Promise<void> {
		return this.#courier.finish();
	}

	async #check(): Promise<number> {
		const { id, kinds, digestCron, zone } = this.#settings;
		this.#limits ??= await this.#begin();
		const { now, digestedAt, due, limits } = await sweep(this.#db, this.#settings, this.#limits);
		this.#limits = limits;
		keepUp(this.#db, this.#context.logger);
		pruneWatching(this.#db, this.#context.logger);

		const digest = kinds.includes('digest') && nextRun(digestCron, zone, digestedAt) <= now;
		if (digest) await writeDigest(this.#db, id, DateTime.fromJSDate(now, { zone }).toISODate()!);
		return due || digest ? await this.#courier.send() : 0;
	}

	async #begin(): Promise<Limits> {
		const { declared } = this.#settings;
		if (declared.size > 0) {
			await changeJobs(this.#db, [...declared.keys()], (job, clock) =>
				afterDeclaring(job, declared.get(job.name)!, clock),
			);
		}
		return (await sweep(this.#db, this.#settings)).limits;
	}

	/** The monitor hears nothing while alerts cannot be delivered, so it reports that too. */
	#ping(): void {
		const { pingUrl } = this.#settings;
		if (!pingUrl || this.#courier.failing || performance.now() - this.#pingedAt < PING_MS) return;
		this.#pingedAt = performance.now();
		void ping(this.#context, pingUrl).then((fault) => {
			if (fault) this.#context.logger.warn(`${this.#context.getNode().name}: ${fault}`);
		});
	}
}
