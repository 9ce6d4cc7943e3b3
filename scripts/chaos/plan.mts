// Every choice is a function of the seed and of what it is about, so timing cannot shift the others.
import { chance } from '../runtime/random.mts';
import { REPLIES, type Reply } from '../runtime/vendor.mts';

const pick = <T,>(choices: readonly T[], at: number) => choices[Math.floor(at * choices.length)]!;

export interface Order {
	body: { id: string; amount: number };
	/** The vendor refuses it every time. */
	declined: boolean;
	/** When each copy is sent, in milliseconds after the first. */
	copies: number[];
}

export function planOrders(seed: number, count: number): Order[] {
	return Array.from({ length: count }, (_, at) => {
		const roll = (about: string) => chance(seed, about, at);
		// A late copy may meet a claim that is being retried, was orphaned, or has become a letter.
		const late = roll('late') < 0.1 ? [Math.round(roll('delay') * 25_000)] : [];
		return {
			body: { id: `ord-${at + 1}`, amount: 100 + Math.floor(roll('amount') * 99_900) },
			declined: roll('declined') < 0.02,
			copies: [0, ...(roll('twin') < 0.1 ? [0] : []), ...late],
		};
	});
}

const { ok, 422: decline, ...others } = REPLIES;
const VENDOR_FAULTS: Reply[] = Object.values(others);

export function planReply(seed: number, order: Order, attempt: number): Reply {
	const roll = (about: string) => chance(seed, about, order.body.id, attempt);
	const faulty = roll('faulty') < 0.12;
	const reply = order.declined ? decline : faulty ? pick(VENDOR_FAULTS, roll('fault')) : ok;
	// The pause keeps calls in flight, where a kill does the most harm.
	return { ...reply, delayMs: Math.round(roll('pause') * 200) };
}

const KILLS = ['kill worker 1', 'kill main', 'kill worker 2', 'kill worker 1', 'kill worker 2'];
const UPSETS = ['crash Postgres', 'drop connections', 'vendor outage', 'restart Postgres'] as const;

export type FaultKind = `kill ${'main' | 'worker 1' | 'worker 2'}` | (typeof UPSETS)[number];

export interface Fault {
	kind: FaultKind;
	/** How many orders are sent before it. */
	after: number;
}

/** The kills and about as many other faults, each series spread over the traffic with some play. */
export function planFaults(seed: number, orders: number, kills: number): Fault[] {
	const spread = (series: string, kinds: readonly string[], count: number) =>
		Array.from({ length: count }, (_, at) => ({
			kind: kinds[at % kinds.length] as FaultKind,
			after: Math.floor((orders * (at + 0.5 + 0.8 * chance(seed, series, at))) / (count + 1)),
		}));
	const rounds = Math.max(1, Math.floor(kills / 5));
	return [...spread('kill', KILLS, kills), ...spread('upset', UPSETS, rounds * UPSETS.length)].sort(
		(a, b) => a.after - b.after,
	);
}
