import { setTimeout as sleep } from 'node:timers/promises';
import type { faultsOn } from './faults.mts';
import type { Fault, Order } from './plan.mts';
import type { Shop } from './shop.mts';

const AT_ONCE = 24;
/** n8n leaves a request unanswered for long when the worker that had it dies. */
const ANSWER_WITHIN_MS = 10_000;
const RETRY_AFTER_MS = 500;
const GIVE_UP_MS = 240_000;
/** The orders before a fault that wait until it can strike, so that it finds work in flight. */
const RUN_UP = 10;

/**
 * For a moment after each start, n8n answers any request with 200 and this text, and runs nothing.
 * No node sees such a delivery, so the sender repeats it and the verdict counts it.
 */
export const STARTING = 'n8n is starting up';

export const isAcknowledgement = (answer: number | string) =>
	typeof answer === 'number' && answer >= 200 && answer < 300;

/** Sends one copy as a provider does: again and again with one delivery ID, until it gets a 2xx. */
async function deliver({ send, answers }: Shop, { body }: Order, signal: AbortSignal) {
	for (const deadline = Date.now() + GIVE_UP_MS; Date.now() < deadline && !signal.aborted;) {
		const answer = await Promise.race([
			send(body, { id: `msg_${body.id}` }).then(
				({ status, body: text }) => (text.startsWith(STARTING) ? STARTING : status),
				() => 'no connection',
			),
			sleep(ANSWER_WITHIN_MS, 'no answer', { ref: false }),
		]);
		answers.getOrInsert(body.id, []).push(answer);
		if (isAcknowledgement(answer)) return;
		await sleep(RETRY_AFTER_MS);
	}
	throw new Error(
		`${body.id} got no 2xx in ${GIVE_UP_MS / 1000} s: ${answers.get(body.id)?.at(-1)}`,
	);
}

/** Sends every order to every shop, and inflicts each fault at its place in the traffic. */
export async function sendTraffic(
	shops: Shop[],
	orders: Order[],
	faults: Fault[],
	{ whenPossible, inflict }: ReturnType<typeof faultsOn>,
	note: (text: string) => void,
) {
	const failed = new AbortController();
	const post = (shop: Shop, order: Order) =>
		deliver(shop, order, failed.signal).catch((error) => failed.abort(error));
	const sending = new Set<Promise<unknown>>();
	const lateCopies: Array<Promise<void>> = [];

	for (const [sent, order] of orders.entries()) {
		for (const { kind, after } of faults) {
			if (after === sent + RUN_UP || after === sent) await whenPossible(kind);
			if (after !== sent) continue;
			await inflict(kind);
			note(`${kind} after ${sent} orders`);
		}
		for (const shop of shops) {
			for (const delay of order.copies) {
				if (delay > 0) {
					lateCopies.push(sleep(delay).then(() => post(shop, order)));
					continue;
				}
				const copy: Promise<unknown> = post(shop, order).then(() => sending.delete(copy));
				sending.add(copy);
			}
			while (sending.size >= AT_ONCE) await Promise.race(sending);
		}
		failed.signal.throwIfAborted();
	}
	await Promise.all([...sending, ...lateCopies]);
	failed.signal.throwIfAborted();
}
