import { HOURS_IN_WEEK } from '../../lib/store/letter-arrivals.ts';

export interface Plot {
	span: string;
	/** Oldest first. `height` is out of 100. */
	bars: Array<{ count: number; height: number; hoursAgo: number }>;
	hoursPerBar: number;
	total: number;
	peak: number;
}

function plot(span: string, hours: number[], hoursPerBar: number): Plot {
	const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
	const counts = Array.from({ length: hours.length / hoursPerBar }, (_, at) =>
		sum(hours.slice(at * hoursPerBar, (at + 1) * hoursPerBar)),
	);
	const peak = Math.max(...counts);
	const bars = counts.map((count, at) => ({
		count,
		// One failure beside a thousand must still be seen.
		height: count === 0 ? 3 : Math.max(8, Math.round((count / peak) * 100)),
		hoursAgo: (counts.length - 1 - at) * hoursPerBar,
	}));
	return { span, bars, hoursPerBar, total: sum(counts), peak };
}

/** The last day by the hour, and the last week by six hours. */
export function plots(counts: Array<{ hoursAgo: number; count: number }>) {
	const hours = new Array<number>(HOURS_IN_WEEK).fill(0);
	for (const { hoursAgo, count } of counts) hours[HOURS_IN_WEEK - 1 - hoursAgo]! += count;
	return { day: plot('24 hours', hours.slice(-24), 1), week: plot('7 days', hours, 6) };
}

/** The same, of one count for each hour, oldest first. */
export function plotsOfHours(hours: Array<{ count: number }>) {
	return plots(hours.map(({ count }, at) => ({ count, hoursAgo: hours.length - 1 - at })));
}
