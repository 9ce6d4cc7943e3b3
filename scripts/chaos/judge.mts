import { isDeepStrictEqual } from 'node:util';
import type { Order } from './plan.mts';
import type { Letter, Shop } from './shop.mts';
import { STARTING, isAcknowledgement } from './traffic.mts';

export type Verdict = ReturnType<typeof judge>;

/** Judges a run by the vendor's ledger. The store is believed only for the letters that it holds. */
export function judge(
	orders: Order[],
	{ name, honoursKeys, vendor, answers }: Pick<Shop, 'name' | 'honoursKeys' | 'vendor' | 'answers'>,
	letters: Letter[],
	unsettled: number,
) {
	const effects = Map.groupBy(vendor.effects, ({ order }) => order);
	const open = Map.groupBy(
		letters.filter((letter) => letter.open),
		({ order }) => order?.id,
	);
	const fates = orders.map(({ body, declined }) => ({
		id: body.id,
		declined,
		acknowledged: answers.get(body.id)?.some(isAcknowledgement),
		charges: effects.get(body.id)?.length ?? 0,
		intact: (effects.get(body.id) ?? []).every((effect) => isDeepStrictEqual(effect.body, body)),
		held: (open.get(body.id) ?? []).filter(({ order }) => isDeepStrictEqual(order, body)),
	}));
	const ids = (test: (fate: (typeof fates)[number]) => unknown) =>
		fates.filter(test).map(({ id }) => id);
	const lettersFor = (...reasons: string[]) =>
		letters.filter((letter) => letter.reasons.some((each) => reasons.includes(each))).length;
	const inDoubt = (held: Letter[]) => held.every((letter) => letter.class === 'unknown');

	const deliveries = [...answers.values()].flat();
	const counts = {
		'Orders acknowledged': ids((o) => o.acknowledged).length,
		'Deliveries, with retries': deliveries.length,
		'  given 200 by a starting n8n': deliveries.filter((each) => each === STARTING).length,
		'Calls to the vendor': vendor.requests.length,
		'Charged once, no open letter': ids((o) => o.charges === 1 && !o.held.length).length,
		'Declined, held by a letter': ids((o) => o.declined && o.held.length).length,
		'Charged, held by a letter': ids((o) => o.charges && o.held.length).length,
		'Not charged, held by a letter': ids((o) => !o.declined && !o.charges && o.held.length).length,
		'Letters written': letters.length,
		'  after a lease ended': lettersFor('lease_ended'),
		'  resolved with no person': letters.filter((letter) => !letter.open).length,
	};
	const breaches = {
		Lost: ids((o) => o.acknowledged && !o.charges && !o.held.length),
		'Charged twice': ids((o) => o.charges > 1),
		'Charged with other values': ids((o) => !o.intact),
		// A person who believed such a letter would replay it.
		'Charged, but its letter says not': ids((o) => o.charges && !inDoubt(o.held)),
		'Held by two letters': ids((o) => o.held.length > 1),
		// Only a doubt that the vendor cannot settle, or a refusal, is worth a person's time.
		'Left to a person without need': ids(
			(o) => !o.declined && o.held.length && (honoursKeys || !inDoubt(o.held)),
		),
	};
	const held = unsettled === 0 && Object.values(breaches).every((list) => list.length === 0);
	return { name, counts, breaches, unsettled, held };
}
