import { Duration } from 'luxon';

/** Such as "1 letter" or "1,200 letters". */
export function counted(count: number, noun: string): string {
	// The first number that is formatted loads ICU's data, which would add 13 ms to n8n's start.
	return `${count < 1000 ? count : count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** A span in its two largest units, such as "2 hours, 5 minutes". */
export function span(seconds: number): string {
	const parts = Duration.fromMillis(Math.max(Math.round(seconds), 0) * 1000, { locale: 'en-US' })
		.shiftTo('days', 'hours', 'minutes', 'seconds')
		.toObject();
	const named = Object.entries<number>({ ...parts }).filter(([, amount]) => amount > 0);
	const words = named.slice(0, 2).map(([unit, amount]) => counted(amount, unit.slice(0, -1)));
	return words.join(', ') || 'under a second';
}

export function utcTime(instant: string | Date): string {
	return `${new Date(instant).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
