import { unquoted } from '../policy/input.ts';
import { isScalar, type JsonObject } from '../policy/json.ts';
import { isSecretName } from '../policy/redact.ts';
import { readSecret } from './keys.ts';
import type { Scheme } from './scheme.ts';
import type { Secrets } from './verify.ts';

/** Wider than the chosen scheme, because the request may come from another provider or a proxy. */
const isSecretHeader = (name: string) => isSecretName(name) || /\bauth\b|hmac|jwt/i.test(name);

/** A shorter secret turns up by chance inside IDs and dates. */
const MIN_SEARCHED_LENGTH = 8;

/** Returns the headers and the query without whatever would help to forge or repeat a request. */
export function conceal(
	{ headers, query }: { headers: JsonObject; query: JsonObject },
	scheme: Scheme,
	secrets: Secrets,
) {
	const values = [secrets.secret, secrets.previousSecret, secrets.verifyToken]
		.filter(isScalar)
		.map((value) => unquoted(readSecret(value, 'Secret')))
		.filter(Boolean)
		.map((value) => JSON.stringify(value))
		.map((quoted) => (quoted.length - 2 < MIN_SEARCHED_LENGTH ? quoted : quoted.slice(1, -1)));
	const without = (fields: JsonObject, isSecret: (name: string) => boolean) =>
		Object.fromEntries(
			Object.entries(fields).filter(([name, value]) => {
				const text = JSON.stringify([name, value]);
				return !isSecret(name) && !values.some((secret) => text.includes(secret));
			}),
		);
	return {
		headers: without(
			headers,
			(name) => isSecretHeader(name) || scheme.signature.headers.includes(name),
		),
		query: without(query, (name) => /^hub[._]verify_token$/.test(name)),
	};
}
