import stringify from 'safe-stable-stringify';
import { omitTransportFields } from '../core/dead-letter/headers.ts';
import { exactValue, fieldValue, respelled, similarField } from './fields.ts';
import { stableId } from './identifier.ts';
import { isBlank, isPlaceholder } from './input.ts';
import { isRounded, type JsonObject } from './json.ts';
import { checkNesting } from './payload.ts';
import { Problem } from './problem.ts';
import { storable } from './text.ts';

export const MAX_KEY_LENGTH = 4096;

export interface Key {
	id: string;
	scope: string;
	/** The values behind the key, for people to search by. */
	businessId?: string;
	/** The ID that releases before 0.3.0 gave the same item, where that differs. */
	earlierId?: string;
}

/** Makes values that senders write differently equal: 42 and "42", outer spaces, composed letters. */
function comparable(value: unknown): unknown {
	if (typeof value === 'string') return value.trim().normalize();
	return ['number', 'boolean', 'bigint'].includes(typeof value) ? String(value) : value;
}

/** Also makes the amounts 19.9 and "19.90" equal, which as IDs they are not. */
function comparableAmount(value: unknown): unknown {
	const text = comparable(value);
	return typeof text === 'string' && /^-?\d{1,30}\.\d{1,30}$/.test(text)
		? text.replace(/\.?0+$/, '')
		: text;
}

function keyValue(value: unknown, label: string): unknown {
	if (isRounded(value)) {
		throw new Problem(
			`${label} is a number too large to be exact`,
			'n8n has already rounded it, so different IDs could share a key. Use the ID as a string.',
		);
	}
	if (typeof value === 'string' && value.includes('\uFFFD')) {
		throw new Problem(
			`${label} has a character that n8n could not decode`,
			'Different IDs could share a key. Have the sender write UTF-8, or name its charset in the Content-Type header.',
		);
	}
	if (typeof value === 'string' && isPlaceholder(value.trim())) {
		throw new Problem(
			`${label} is "${storable(value.trim(), 60)}", which is what a missing value prints as`,
			'Correct the step that made this value',
		);
	}
	return isBlank(value) ? null : comparable(value);
}

function keyPart(value: unknown, label: string, advice: () => string): string {
	checkNesting(value, label);
	let filled = false;
	const leaf = (inner: unknown) => {
		const result = keyValue(inner, label);
		filled ||= result !== null && typeof result !== 'object';
		return result;
	};
	const part =
		typeof value === 'object' ? stringify(value, (_, inner) => leaf(inner)) : leaf(value);
	if (!filled) throw new Problem(`${label} is missing or empty`, advice());
	if ((part as string).length > MAX_KEY_LENGTH) {
		throw new Problem(`${label} is longer than ${MAX_KEY_LENGTH} characters`, 'Use a shorter ID');
	}
	return part as string;
}

function keyOf(scope: string, parts: string[]): Key {
	return { id: stableId('key', scope, parts), scope, businessId: storable(parts.join(' / '), 200) };
}

export function keyFromFields(scope: string, json: JsonObject, paths: string[]): Key {
	if (paths.length === 0) {
		throw new Problem(
			"'Key Fields' is empty",
			'Name the field that identifies the item, such as body.id',
		);
	}
	const parts = paths.map((path) =>
		keyPart(fieldValue(json, path), `The key field '${path}'`, () => {
			const similar = similarField(json, path);
			return similar
				? `The item has '${similar}'. Write that in 'Key Fields'.`
				: "Give every item a value there, or correct 'Key Fields', which takes names and not values";
		}),
	);
	return keyOf(scope, parts);
}

/** A list gives the same key as the same values in several fields. */
export function keyFromValue(scope: string, value: unknown): Key {
	const values: unknown[] = Array.isArray(value) && value.length > 0 ? value : [value];
	const advice = () => 'Check that the expression has a value for every item';
	return keyOf(
		scope,
		values.map((each) => keyPart(each, "'Key'", advice)),
	);
}

/** The key of a whole item, whatever the order of its properties and the headers of its delivery. */
export function keyFromItem(scope: string, json: JsonObject, files: string[]): Key {
	const content = omitTransportFields(json);
	const id = hashItem(scope, content, files);
	return content === json ? { id, scope } : { id, scope, earlierId: hashItem(scope, json, files) };
}

function hashItem(scope: string, json: JsonObject, files: string[]): string {
	checkNesting(json, 'The item');
	let filled = files.length > 0;
	const text = stringify(json, (_, value: unknown) => {
		filled ||= typeof value !== 'object' && !isBlank(value);
		return typeof value === 'number' ? (keyValue(value, 'A field of the item'), value) : value;
	});
	if (!filled)
		throw new Problem('The item is empty, so it has no key', 'Filter out empty items first');
	return stableId('item', scope, text, files);
}

/** Stands for the compared fields' values, whatever their order. */
export function fingerprintOf(json: JsonObject, paths: string[]): string | undefined {
	if (paths.length === 0) return undefined;
	const values = paths.toSorted().map((path) => exactValue(json, path));
	// A compared field may be absent, so a misspelled one would never be compared.
	for (const path of paths.filter((each) => exactValue(json, each) === undefined)) {
		const meant = respelled(json, path);
		if (!meant) continue;
		throw new Problem(
			`The item has no '${path}', which is in 'Compare Fields'`,
			`The item has '${meant}'. Write that instead.`,
		);
	}
	if (values.every((value) => value === undefined)) {
		const similar = similarField(json, paths[0]!);
		throw new Problem(
			`The item has none of the 'Compare Fields' (${paths.join(', ')})`,
			similar ? `The item has '${similar}'. Write that instead.` : "Correct 'Compare Fields'",
		);
	}
	checkNesting(values, 'A compared field');
	// The first group stands for the list of fields, so that editing the list causes no false conflict.
	const text = stringify(values, (_, value) => comparableAmount(value));
	return stableId(paths.toSorted()).slice(0, 8) + stableId('values', text).slice(8);
}

export function fingerprintsConflict(stored: string | null, given: string | undefined): boolean {
	return Boolean(stored && given && stored !== given && stored.slice(0, 8) === given.slice(0, 8));
}
