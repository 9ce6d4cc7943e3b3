import { newSecret, type createSender } from '../runtime/sender.mts';
import type { Step, Vendor } from '../runtime/vendor.mts';

const ORDERS = 40;
const COPIES = 3;

/** A declined key is released, so a late copy may reach the vendor too and must get the same answer. */
const DECLINED: Step[] = Array.from({ length: COPIES }, () => 422);

/** What the vendor does to these orders first. They are spread out so that the circuit stays closed. */
const FAULTS: Record<number, Step[]> = {
	3: ['timeout-after-write'],
	7: [429],
	11: DECLINED,
	15: [503, 503],
	20: ['reset-after-write'],
	24: DECLINED,
	28: ['cut-off-body'],
	32: [429],
	36: ['reset-before-write'],
	39: DECLINED,
};

export type Traffic = Awaited<ReturnType<typeof sendTraffic>>;

/** Delivers each order several times at once, then forgeries, and returns what n8n answered. */
export async function sendTraffic(send: ReturnType<typeof createSender>, vendor: Vendor) {
	const orders = [];
	for (let number = 1; number <= ORDERS; number++) {
		const order = { id: `ord-${number}`, amount: number * 100 };
		const faults = FAULTS[number] ?? [];
		vendor.script(order.id, ...faults);
		const copies = Array.from({ length: COPIES }, () => send(order, { id: `msg_${number}` }));
		const statuses = (await Promise.all(copies)).map((answer) => answer.status);
		orders.push({ id: order.id, declined: faults === DECLINED, statuses });
	}

	const forged = { id: 'ord-forged', amount: 1 };
	const forgeries = await Promise.all([
		send(forged, { secret: newSecret() }),
		send({ id: 'ord-1', amount: 100 }, { tamperedBody: forged }),
		send(forged, { at: new Date(Date.now() - 3_600_000) }),
	]);
	return { orders, forgeries: forgeries.map((answer) => answer.status) };
}
