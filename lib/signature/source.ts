import { isRounded, isScalar } from '../policy/json.ts';
import { valuesAt, type WebhookRequest } from './request.ts';

/** More than any provider sends during a rotation. Docusign allows 100 keys. */
export const MAX_SIGNATURES = 100;

/** A place in a request that holds a signature, a timestamp or an ID. */
export interface Source {
	/** Names the place in messages. */
	label: string;
	headers: string[];
	/**
	 * Undefined if the place is absent, and empty if it holds nothing of the expected form. `exact`
	 * keeps every digit of a large number, at the cost of a slow parse that strangers must not cause.
	 */
	read(request: WebhookRequest, exact?: boolean): string[] | undefined;
}

/** The whole of the first of these headers that is present. */
export function header(...names: [string, ...string[]]): Source {
	return {
		label: `the '${names[0]}' header`,
		headers: names,
		read(request) {
			const value = names.map((name) => request.header(name)).find(Boolean);
			return value === undefined ? undefined : [value];
		},
	};
}

/** The entries that follow `prefix` in a list separated by commas, semicolons or spaces. */
export function entries(prefix: string, ...names: [string, ...string[]]): Source {
	const whole = header(...names);
	const entry = new RegExp(`(?<![^\\s,;])${RegExp.escape(prefix)} ?([^\\s,;]+)`, 'gi');
	return {
		...whole,
		label: prefix ? `'${prefix}' in ${whole.label}` : whole.label,
		read: (request) =>
			whole
				.read(request)?.[0]!
				.matchAll(entry)
				.take(MAX_SIGNATURES + 1)
				.map((match) => match[1]!)
				.toArray(),
	};
}

/** Every one of `stem1`, `stem2` and so on that is present. */
export function numberedHeaders(stem: string): Source {
	const names = Array.from({ length: MAX_SIGNATURES }, (_, at) => `${stem}${at + 1}`);
	return {
		label: `the '${names[0]}' header`,
		headers: names,
		read: (request) => orAbsent(names.flatMap((name) => request.header(name) ?? [])),
	};
}

/** The texts and numbers at these paths of a JSON body. */
export function field(...paths: [string, ...string[]]): Source {
	const at = (json: unknown) => paths.flatMap((path) => valuesAt(json, path));
	return {
		label: `'${paths.join("', '")}' in the body`,
		headers: [],
		read(request, exact) {
			const found = at(request.json());
			const values = exact && found.some(isRounded) ? at(request.exactJson()) : found;
			return orAbsent(values.filter(isScalar).map(String).filter(Boolean));
		},
	};
}

function orAbsent(values: string[]): string[] | undefined {
	return values.length ? values : undefined;
}
