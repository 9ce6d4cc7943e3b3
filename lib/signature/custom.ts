import toPath from 'lodash/toPath';
import { readFieldPaths } from '../policy/fields.ts';
import { plainText } from '../policy/input.ts';
import { Problem } from '../policy/problem.ts';
import type { AlgorithmName } from './algorithms.ts';
import type { Encoding } from './encoding.ts';
import { scheme, type Scheme } from './scheme.ts';
import { entries, field, header, type Source } from './source.ts';
import { placeholdersOf, template } from './template.ts';
import { timestamp, type TimeUnit } from './timestamp.ts';

export interface Place {
	source: 'none' | 'header' | 'signatureHeader' | 'body';
	name: string;
}

export interface CustomSettings {
	header: string;
	algorithm: AlgorithmName;
	keyEncoding: 'text' | 'base64' | 'hex';
	encoding: Encoding;
	prefix: string;
	signedText: string;
	timestamp: Place & { unit: TimeUnit };
	id: Place;
}

/** Builds a scheme from the user's settings, with warnings about what it leaves unprotected. */
export function customScheme(settings: CustomSettings): { scheme: Scheme; warnings: string[] } {
	const { algorithm, prefix, keyEncoding } = settings;
	const name = headerName(settings.header, 'Signature Header');
	const id = sourceOf(settings.id, name, 'Delivery ID Name');
	if (algorithm === 'token') {
		const signature = prefix ? entries(prefix, name) : header(name);
		return {
			scheme: scheme('Custom', 'token', signature, { algorithm, key: 'headerText', id }),
			warnings: [],
		};
	}

	const signed = template(settings.signedText);
	const used = placeholdersOf(settings.signedText);
	const time = sourceOf(settings.timestamp, name, 'Timestamp Name');
	if (used.includes('timestamp') && !time) throw unsourced('timestamp', 'Timestamp Source');
	if (used.includes('id') && !id) throw unsourced('id', 'Delivery ID Source');

	const signsBody = used.includes('body');
	const signsTime =
		used.includes('timestamp') ||
		(settings.timestamp.source === 'body' && signsBody) ||
		(settings.timestamp.source === 'header' && used.includes(`header:${time?.headers[0]}`));
	const warnings = [];
	if (!signsBody) warnings.push("'Signed Text' has no {body}, so a changed body still passes");
	if (/\{\{[^{}"]*\}\}|^\$\{/.test(settings.signedText)) {
		warnings.push(
			"'Signed Text' takes a placeholder in single braces, such as {body}. Other braces and $ count as signed text.",
		);
	}
	if (time && !signsTime) {
		warnings.push("'Signed Text' has no {timestamp}, so the time window stops no replay");
	}
	const isPublicKey = algorithm === 'ed25519' || algorithm === 'ecdsaSha256';
	return {
		warnings,
		scheme: scheme('Custom', isPublicKey ? 'public key' : 'signing secret', entries(prefix, name), {
			algorithm,
			// The only public key that is written as text is PEM, which is base64.
			key: isPublicKey && keyEncoding === 'text' ? 'base64' : keyEncoding,
			encoding: settings.encoding,
			signed,
			signsUrl: used.includes('url'),
			timestamp: time && timestamp(time, undefined, settings.timestamp.unit),
			id,
		}),
	};
}

function sourceOf(
	{ source, name }: Place,
	signatureHeader: string,
	label: string,
): Source | undefined {
	if (source === 'none') return undefined;
	if (source === 'header') return header(headerName(name, label));
	if (!name) throw new Problem(`'${label}' is empty`, `Enter the field's name in '${label}'`);
	return source === 'body'
		? bodyField(name, label)
		: entries(name.replace(/=?$/, '='), signatureHeader);
}

/** A name or path, which may be copied from an expression, with points between all its steps. */
function onePath(typed: string, label: string): string {
	const [path = '', another] = readFieldPaths(typed, label);
	if (another === undefined) return toPath(path).join('.');
	throw new Problem(`'${label}' holds several names`, `Enter only one in '${label}'`);
}

/** People also copy the path from the item, where it starts with `body.`. */
function bodyField(typed: string, label: string): Source {
	const path = onePath(typed, label);
	const asTyped = field(path);
	const inItem = field(path.replace(/^body\./, ''));
	return { ...asTyped, read: (...args) => asTyped.read(...args) ?? inItem.read(...args) };
}

function headerName(typed: string, label: string): string {
	const name = onePath(plainText(typed), label)
		.toLowerCase()
		.replace(/^headers\.|:$/g, '');
	if (/^[\w.-]+$/.test(name)) return name;
	throw new Problem(
		`'${label}' is ${name ? "not a header's name" : 'empty'}`,
		`Enter only the header's name in '${label}', such as X-Signature`,
	);
}

function unsourced(placeholder: string, label: string): Problem {
	return new Problem(
		`'Signed Text' has {${placeholder}}, but '${label}' is None`,
		`Choose in '${label}' where the sender puts it`,
	);
}
