/** The most of these times that fall in any window of `ms`. */
export function busiest(times, ms = 1000) {
	return Math.max(
		...times.map((from) => times.filter((at) => at >= from && at < from + ms).length),
	);
}

/** Calls a second, from the first to the last. */
export const perSecond = (times) =>
	((times.length - 1) * 1000) / (Math.max(...times) - Math.min(...times));

/** The most of these `{ at, answeredAt }` that were under way together. */
export function mostAtOnce(calls) {
	const during = ({ at }) => calls.filter((call) => call.at <= at && at < call.answeredAt).length;
	return Math.max(...calls.map(during));
}
