import { Problem } from './problem.ts';

// Readers for values as people type or paste them. `label` is the field's name in the editor.

const MAX_NAME_LENGTH = 200;

export function isBlank(value: unknown): boolean {
	return value === undefined || value === null || (typeof value === 'string' && !value.trim());
}

/** Whether text is what a missing or non-text value turns into when it is printed. */
export function isPlaceholder(text: string): boolean {
	return /^(undefined|null|NaN)$|\[object Object\]/.test(text);
}

export function readText(value: unknown, label: string): string {
	if (isBlank(value)) return '';
	if (typeof value === 'string') return value.trim();
	if (typeof value === 'number' || typeof value === 'boolean') return String(value);
	throw new Problem(`'${label}' is not text`, `Give '${label}' a single text or number`);
}

/** Undoes what word processors, web pages and East Asian keyboards do to digits and punctuation. */
export function plainText(text: string): string {
	return text
		.replace(/\p{Cf}/gu, '')
		.replace(/[\uFF01-\uFF5E]/g, (wide) => wide.normalize('NFKC'))
		.replace(/[\p{Pd}\u2212]/gu, '-')
		.replace(/\s+/g, ' ')
		.trim();
}

/** Drops quotes that enclose the whole text. */
export function unquoted(text: string): string {
	return text.replace(/^["'`“”„‘’]([^"`“”„]+)["'`“”‘’]$/, '$1').trim();
}

/** The name of a scope, queue, circuit or job. Letter case and outer spaces do not matter. */
export function readName(value: unknown, label: string): string {
	const text = readText(value, label);
	if (!text || isPlaceholder(text)) {
		throw new Problem(
			`'${label}' is empty`,
			`Enter a name in '${label}'. If it is an expression, check that it has a value for every item.`,
		);
	}
	if (text.length > MAX_NAME_LENGTH || /\p{Cc}/u.test(text) || !text.isWellFormed()) {
		throw new Problem(
			`'${label}' is not a usable name`,
			`Use one line of at most ${MAX_NAME_LENGTH} characters, with no control characters`,
		);
	}
	return text.normalize().toLowerCase();
}

interface Range {
	min?: number;
	max?: number;
	whole?: boolean;
}

export function readNumber(value: unknown, label: string, range: Range = {}): number {
	const { min = 0, max = Number.MAX_SAFE_INTEGER, whole = false } = range;
	const number = typeof value === 'string' ? Number(plainText(value) || NaN) : value;
	const inRange = typeof number === 'number' && number >= min && number <= max;
	if (inRange && (!whole || Number.isInteger(number))) return number;
	const bounds = range.max === undefined ? `of ${min} or more` : `from ${min} to ${max}`;
	throw new Problem(
		`'${label}' must be a ${whole ? 'whole ' : ''}number ${bounds}`,
		`Correct '${label}'. Write digits only, with a point before any decimals.`,
	);
}

export function readBoolean(value: unknown, label: string): boolean {
	const text = plainText(readText(value, label)).toLowerCase();
	if (['true', 'yes', 'on', '1'].includes(text)) return true;
	if (['false', 'no', 'off', '0'].includes(text)) return false;
	throw new Problem(`'${label}' must be true or false`, `Write true or false in '${label}'`);
}

/** A wide comma beside Chinese or Japanese text belongs to that message or name. */
const SEPARATOR = /[,;\t\r\n]|(?<=[\w０-９])[，；](?= ?[\w０-９])/;

/** An array, or text separated by commas, semicolons, tabs or line ends, or an array as it is printed. */
export function readList(value: unknown, label: string): string[] {
	const parts: unknown[] = Array.isArray(value)
		? value
		: readText(value, label)
				.replace(/^\[([^[\]]*,[^[\]]*)\]$/, '$1')
				.split(SEPARATOR);
	return parts.map((part) => unquoted(readText(part, label))).filter(Boolean);
}

/** `names` are what the editor shows for the choices, in their order. */
export function readChoice<T extends string>(
	value: unknown,
	label: string,
	choices: readonly T[],
	names: readonly string[] = [],
): T {
	const simple = (text: string) =>
		plainText(text)
			.toLowerCase()
			.replace(/[\s_-]/g, '');
	const typed = simple(readText(value, label));
	const isTyped = (text: string) => simple(text) === typed;
	const choice = choices.find(isTyped) ?? choices[names.findIndex(isTyped)];
	if (choice !== undefined) return choice;
	throw new Problem(`'${label}' has an unknown value`, `Use one of: ${choices.join(', ')}`);
}
