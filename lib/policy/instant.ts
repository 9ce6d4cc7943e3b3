import { DateTime } from 'luxon';
import { plainText, readText, unquoted } from './input.ts';
import { Problem } from './problem.ts';

const DATE_FORMATS = ['M', 'MMM', 'MMMM'].flatMap((month) => [
	`yyyy ${month} d`,
	`d ${month} yyyy`,
	`${month} d yyyy`,
]);

const TIME_AND_ZONE =
	/(?: at | |T)(?<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?)? ?(?:(?<half>[ap])\.?m\.?)? ?(?<named>[^\s(]+)?(?: \(.*\))?$/i;

/** Luxon's name for a zone such as `GMT+0100`, `-05:00` or `Europe/Berlin`. */
function zoneOf(named: string): string {
	const offset = /^(?:GMT|UTC)?([+-]\d\d?):?(\d\d)?$/i.exec(named);
	if (offset) return `UTC${offset[1]}:${offset[2] ?? '00'}`;
	// An abbreviation such as IST or CST stands for several zones.
	return /^(Z|GMT|UTC)$/i.test(named) ? 'UTC' : named.includes('/') ? named : 'unknown';
}

/** Every instant that a date as people write it can mean. */
function spelledOut(text: string, zone: string): DateTime[] {
	const time = TIME_AND_ZONE.exec(text);
	const { hour = '0', minute = '0', second = '0', half, named } = time?.groups ?? {};
	const date = text
		.slice(0, time?.index)
		.replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b/gi, '')
		.replace(/[-/., ]+/g, ' ')
		.trim();
	if (half && Number(hour) > 12) return [];
	const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : hour;
	const clock = `${hours}:${minute}:${Number(second).toFixed(3)}`;
	const options = { zone: named ? zoneOf(named) : zone, locale: 'en' };
	return DATE_FORMATS.map((format) =>
		DateTime.fromFormat(`${date} ${clock}`, `${format} H:m:s.SSS`, options),
	);
}

function standardForms(text: string, zone: string): DateTime[] {
	if (/^(\d{10}|\d{13})$/.test(text)) return [DateTime.fromMillis(Number(text.padEnd(13, '0')))];
	// Luxon would take 12-05 for noon today, five hours west.
	if (!/^\d{4}|^\d\d:/.test(text)) return [DateTime.fromRFC2822(text)];
	return [DateTime.fromISO(text, { zone }), DateTime.fromSQL(text, { zone })];
}

/** A date and time, read in `zone` unless it names its own. */
export function readInstant(value: unknown, label: string, zone: string): Date {
	const given: unknown = value instanceof Object ? JSON.parse(JSON.stringify(value)) : value;
	const text = unquoted(plainText(readText(given, label)));
	const isValid = (reading: DateTime): boolean => reading.isValid;
	const standard = standardForms(text, zone).find(isValid);
	const [first, ...others] = standard ? [standard] : spelledOut(text, zone).filter(isValid);
	if (first && others.every((other) => other.equals(first))) return first.toJSDate();
	throw new Problem(
		first
			? `'${label}' can be read with the day first or with the month first`
			: `'${label}' is ${text ? 'not a date that can be read in only one way' : 'empty'}`,
		'Write the year first, such as 2027-01-31, 2027-01-31 14:30 or 2027-01-31 14:30 +01:00',
	);
}
