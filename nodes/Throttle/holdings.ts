import type { IExecuteFunctions } from 'n8n-workflow';
import { getExecutionData } from '../../lib/n8n/internals/engine.ts';
import type { Step } from '../../lib/n8n/lineage.ts';
import type { Database } from '../../lib/store/database.ts';
import { setLeases, type Place } from '../../lib/store/slots.ts';

/** A slot, as the note on the items that hold it. `node` and `run` name the Acquire that took it. */
export interface Slot extends Place {
	node: string;
	run: number;
	/** Several items hold it together. */
	shared: boolean;
}

export const slotAt = (step: Step) => step.note?.slot as Slot | undefined;

/** Nothing renews a slot during or after a wait that n8n stores, so it is leased ahead. */
const AFTER_STORED_WAIT_SECONDS = 300;
const LONGEST_STORED_WAIT_SECONDS = 86_400;

const watched = new WeakMap<object, Set<string>>();

/** The slots that one execution holds. They are kept in its data, and so outlast a stored wait. */
export class Holdings {
	readonly #context: IExecuteFunctions;
	readonly #slots: Record<string, Slot>;

	constructor(context: IExecuteFunctions) {
		this.#context = context;
		const flow = context.getContext('flow') as { reliabilitySlots?: Record<string, Slot> };
		this.#slots = flow.reliabilitySlots ??= {};
	}

	get all(): Slot[] {
		return Object.values(this.#slots);
	}

	has({ token }: Slot): boolean {
		return token in this.#slots;
	}

	add(slot: Slot): void {
		this.#slots[slot.token] = slot;
	}

	/** Frees slots, and returns those that had already been lost. */
	async free(db: Database, slots: Slot[]): Promise<Slot[]> {
		if (slots.length === 0) return [];
		// Forgotten first, so that their leases run out if the database cannot be told.
		for (const { token } of slots) delete this.#slots[token];
		const found = await setLeases(
			db,
			slots.map((slot) => ({ ...slot, leaseSeconds: 0 })),
		);
		return slots.filter(({ token }) => !found.has(token));
	}

	/** Renews the running node's slots while the execution lives, and frees them when it ends. */
	watch(db: Database, everyMs: number): void {
		const context = this.#context;
		const { name } = context.getExecuteData().node;
		const nodes = watched.getOrInsertComputed(this.#slots, () => new Set());
		if (nodes.has(name)) return;
		nodes.add(name);
		const own = () => this.all.filter(({ node }) => node === name);
		const warn = ({ message }: Error) =>
			context.logger.warn(`${name}: A slot's lease was not updated. ${message}`);

		const renewal = setInterval(() => {
			const waitTill = getExecutionData(context).waitTill;
			const stopped = context.getExecutionCancelSignal()?.aborted;
			if (stopped) return clearInterval(renewal);
			this.#renew(db, own(), waitTill).then(() => waitTill && clearInterval(renewal), warn);
		}, everyMs).unref();
		context.onExecutionFinish?.(async () => {
			clearInterval(renewal);
			await this.free(db, own()).catch(warn);
		});
	}

	async #renew(db: Database, slots: Slot[], waitTill?: Date): Promise<void> {
		if (slots.length === 0) return;
		const ahead = waitTill
			? Math.min(Math.max(+waitTill - Date.now(), 0) / 1000, LONGEST_STORED_WAIT_SECONDS) +
				AFTER_STORED_WAIT_SECONDS
			: 0;
		const found = await setLeases(
			db,
			slots.map((slot) => ({ ...slot, leaseSeconds: slot.leaseSeconds + ahead })),
		);
		const lost = slots.find((slot) => this.has(slot) && !found.has(slot.token));
		// The execution may have woken in another process, and freed the slot there.
		if (lost && !waitTill) this.#context.logger.warn(`${lost.node}: ${lostMessage(lost)}`);
	}
}

export function lostMessage({ name }: Slot): string {
	return `A slot of "${name}" was lost when its lease ran out, so other work may have overlapped. Raise 'Lease' on Acquire.`;
}
