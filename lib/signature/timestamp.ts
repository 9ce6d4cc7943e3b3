import { DateTime } from 'luxon';
import { span } from '../policy/wording.ts';
import type { Source } from './source.ts';
import { reject, type Rejection } from './verdict.ts';

export const DEFAULT_TOLERANCE_SECONDS = 300;

export type TimeUnit = 'seconds' | 'milliseconds' | 'secondsOrMilliseconds' | 'iso';

export interface Timestamp {
	from: Source;
	unit: TimeUnit;
	/** Zero turns the check off. */
	toleranceSeconds: number;
}

export function timestamp(
	from: Source,
	toleranceSeconds = DEFAULT_TOLERANCE_SECONDS,
	unit: TimeUnit = 'seconds',
): Timestamp {
	return { from, unit, toleranceSeconds };
}

/** Milliseconds since 1970, or undefined if the text is no time in this unit. */
export function parseTime(text: string, unit: TimeUnit): number | undefined {
	if (text.length > 40) return undefined;
	const inSeconds = unit === 'seconds' || (unit === 'secondsOrMilliseconds' && Number(text) < 1e11);
	const time =
		unit === 'iso'
			? DateTime.fromISO(/^\d{4}/.test(text) ? text : '', { zone: 'utc' })
			: DateTime.fromMillis(
					/^\d+(\.\d+)?$/.test(text) ? Number(text) * (inSeconds ? 1000 : 1) : NaN,
				);
	return time.isValid ? time.toMillis() : undefined;
}

export function checkAge(
	signedAt: number,
	arrivedAt: number,
	toleranceSeconds: number,
): Rejection | undefined {
	// Most senders drop the fraction of a second, which must not count against them.
	const age = Math.floor(arrivedAt / 1000) - Math.floor(signedAt / 1000);
	if (!toleranceSeconds || Math.abs(age) <= toleranceSeconds) return undefined;
	return reject(
		'timestamp_outside_tolerance',
		`The signature is right, but it is dated ${span(Math.abs(age))} ${age > 0 ? 'before' : 'after'} the request arrived. The time window is ${span(toleranceSeconds)}.`,
		"This server's clock is wrong",
		age > 0
			? 'An old request was sent again, or the item is pinned or copied from an earlier execution'
			: 'The timestamp is in another unit than expected',
		"A relay held the request up. If that is expected, raise 'Time Window (Seconds)'",
	);
}
