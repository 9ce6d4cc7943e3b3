import type { ITriggerFunctions } from 'n8n-workflow';
import { Problem } from '../../lib/policy/problem.ts';
import { alertOn, type Occasion } from './alerts.ts';
import { deliver } from './deliver.ts';
import type { Settings } from './settings.ts';

/** A restart of Postgres is over sooner than this. */
const PATIENCE_MS = 10_000;
const RETRY_MS = 15_000;

interface Loss {
	openedAt: Date;
	closedAt: Date | null;
	message: string;
	notices: number;
	/** Whether a notice of it was ever tried. */
	raised: boolean;
	dueAt: number;
}

/** The one incident that cannot be stored: the watchdog's own database is gone. */
export class Outage {
	readonly #context: ITriggerFunctions;
	readonly #settings: Settings;
	#loss?: Loss;
	#sending = false;

	constructor(context: ITriggerFunctions, settings: Settings) {
		this.#context = context;
		this.#settings = settings;
	}

	failed(fault: unknown, now: Date): void {
		const message = fault instanceof Problem ? `${fault.message}. ${fault.advice}.` : String(fault);
		const dueAt = now.getTime() + PATIENCE_MS;
		this.#loss ??= { openedAt: now, closedAt: null, message, notices: 0, raised: false, dueAt };
		this.#loss.closedAt = null;
		this.#notify(this.#loss, now);
	}

	succeeded(now: Date): void {
		if (!this.#loss?.raised) this.#loss = undefined;
		if (!this.#loss) return;
		if (!this.#loss.closedAt) Object.assign(this.#loss, { closedAt: now, dueAt: 0 });
		this.#notify(this.#loss, now);
	}

	#notify(loss: Loss, now: Date): void {
		if (this.#sending || now.getTime() < loss.dueAt) return;
		const { environment, reminderSeconds } = this.#settings;
		const facts = { message: loss.message };
		const occasion: Occasion = {
			...loss,
			id: 0,
			kind: 'database',
			subject: 'database',
			problem: 'unreachable',
			facts,
			now,
		};
		const alert = alertOn(occasion, environment);
		loss.raised = true;
		this.#sending = true;
		void deliver(this.#context, [alert]).then((delivered) => {
			this.#sending = false;
			if (delivered) loss.notices++;
			if (delivered && alert.event === 'recovery') this.#loss = undefined;
			const pause = loss.closedAt ? 0 : (reminderSeconds ?? Infinity) * 1000;
			loss.dueAt = now.getTime() + (delivered ? pause : RETRY_MS);
		});
	}
}
