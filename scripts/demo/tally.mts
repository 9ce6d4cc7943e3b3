import type { Vendor } from '../runtime/vendor.mts';
import type { Traffic } from './traffic.mts';

export interface Row {
	label: string;
	count: number;
	/** What the count must be for the promise to hold. */
	expected?: number;
}

/** Judges a run by the vendor's ledger. `lettered` has the order ID of each open dead letter. */
export function tally({ orders, forgeries }: Traffic, vendor: Vendor, lettered: string[]): Row[] {
	const count = <T,>(list: T[], test: (each: T) => boolean) => list.filter(test).length;
	const charges = ({ id }: { id: string }) => vendor.effectsFor(id).length;
	const letters = ({ id }: { id: string }) => count(lettered, (each) => each === id);
	const good = orders.filter((order) => !order.declined);
	const declined = orders.filter((order) => order.declined);
	const deliveries = orders.flatMap((order) => order.statuses);
	const sent = new Set<string | undefined>(orders.map((order) => order.id));

	const rows: Array<[string, number, number?]> = [
		['Orders', orders.length],
		['Deliveries accepted', count(deliveries, (status) => status < 300), deliveries.length],
		['Calls to the vendor', vendor.requests.length],
		['Charged once', count(good, (each) => charges(each) === 1 && !letters(each)), good.length],
		[
			'Declined, kept as dead letters',
			count(declined, (each) => letters(each) === 1 && !charges(each)),
			declined.length,
		],
		['Charged twice', count(orders, (each) => charges(each) > 1), 0],
		['Lost', count(orders, (each) => !charges(each) && !letters(each)), 0],
		['Retried before Retry-After', vendor.earlyRetries().length, 0],
		['Forgeries refused with 401', count(forgeries, (status) => status === 401), forgeries.length],
		[
			'Forgeries that reached the vendor',
			count(vendor.requests, (each) => !sent.has(each.order)),
			0,
		],
	];
	return rows.map(([label, count, expected]) => ({ label, count, expected }));
}

const holds = ({ count, expected = count }: Row) => count === expected;

export const promiseHeld = (rows: Row[]) => rows.every(holds);

export function formatTally(rows: Row[]) {
	const lines = rows.map((row) => {
		const note = holds(row) ? '' : `   expected ${row.expected}`;
		return `  ${row.label.padEnd(34)}${String(row.count).padStart(4)}${note}`;
	});
	const verdict = promiseHeld(rows)
		? 'The promise held: nothing done twice, nothing lost.'
		: 'The promise did NOT hold.';
	return ['Tally', ...lines, verdict].join('\n');
}
