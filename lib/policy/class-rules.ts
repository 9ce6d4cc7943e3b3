import type { Diagnosis } from './classify.ts';
import { plainText, readList } from './input.ts';
import type { FailureClass } from './known-messages.ts';
import { Problem } from './problem.ts';

/** A user's own test of a failure. A lower `breadth` is more specific, and wins. */
interface Matcher {
	breadth: number;
	matches(diagnosis: Diagnosis): boolean;
}

export type ClassRules = ReadonlyArray<Matcher & { class: FailureClass }>;

const STATUS_RANGE = /(\d[\dx]*)(?: ?(?:-|\.\.+|to) ?(\d[\dx]*)| ?(\+))?/g;
const STATUS_WORDS = /(?:http|status)(?: codes?)?:?|\b(?:and|or)\b|[ /|&]|^\[|[\].]$/g;

const comparable = (text: string) => plainText(text).toLowerCase();

function readEntry(entry: string, label: string): Matcher[] {
	const text = comparable(entry);
	const byText: Matcher = { breadth: 0, matches: (d) => comparable(d.message).includes(text) };
	const codes = text.replace(/(?:>=|≥) ?(\d+)/g, '$1+');
	const ranges = codes
		.matchAll(STATUS_RANGE)
		.map(([, first = '', last = first, open]) => ({
			from: Number(first.replaceAll('x', '0')),
			to: open ? 599 : Number(last.replaceAll('x', '9')),
		}))
		.toArray();
	const around = codes.replace(STATUS_RANGE, '');
	const unread = around.replace(STATUS_WORDS, '');
	// A number among other words or signs is part of a message, as in "(#506)" or "550 5.1.1".
	if (ranges.length === 0 || /[^<>=≤!*~-]/.test(unread)) return [byText];

	const areStatuses = ranges.every(({ from, to }) => from >= 100 && from <= to && to <= 599);
	if (!areStatuses && around.trim()) return [byText];
	if (!areStatuses || unread) {
		throw new Problem(
			`'${label}' has "${entry}", which is not a status code or a range of them`,
			'Use codes from 100 to 599, such as 409, 520-527 or 5xx',
		);
	}
	const byStatus = ranges.map(({ from, to }): Matcher => ({
		breadth: to - from + 1,
		matches: ({ status = 0 }) => status >= from && status <= to,
	}));
	// "HTTP 409" may also stand in the message of a failure that has no status.
	return around.trim() ? [byText, ...byStatus] : byStatus;
}

/** Reads a list such as `409, 520-527, 4xx, try again`: status codes, ranges and message texts. */
export function readMatchers(value: unknown, label: string): Matcher[] {
	return readList(value, label)
		.filter(plainText)
		.flatMap((entry) => readEntry(entry, label));
}

export function applyRules<T extends Diagnosis>(diagnosis: T, rules: ClassRules): T {
	const [rule] = rules.filter((r) => r.matches(diagnosis)).sort((a, b) => a.breadth - b.breadth);
	return rule ? { ...diagnosis, class: rule.class } : diagnosis;
}
