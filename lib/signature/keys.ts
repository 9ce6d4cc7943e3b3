import { createPublicKey, createSecretKey, type KeyObject } from 'node:crypto';
import unescapeHtml from 'lodash/unescape';
import uniqWith from 'lodash/uniqWith';
import { isPlaceholder, readText, unquoted } from '../policy/input.ts';
import { Problem } from '../policy/problem.ts';
import { decode } from './encoding.ts';

/** How a pasted secret becomes key bytes. Some secrets have more than one reading. */
interface KeyFormat {
	expects: string;
	read(secret: string): Array<Buffer | undefined>;
}

const asText = (secret: string) => Buffer.from(secret.trim());
const asHex = (secret: string) => decode(secret.replace(/\s/g, '').replace(/^0x/i, ''), 'hex');

function asBase64(secret: string): Buffer | undefined {
	const text = secret.replace(/-----[A-Z ]+-----|\\[rn]|\s/g, '');
	// Unlike a signature, a key may have stray bits in its last character, which senders ignore.
	return /^[A-Za-z0-9+/]{2,}={0,2}$/.test(text) ? Buffer.from(text, 'base64') : undefined;
}

const asWhsec = (secret: string) => asBase64(secret.trim().replace(/^(v1,)?(whsec_)?/, ''));

const KEY_FORMATS = {
	text: { expects: 'text', read: (secret) => [Buffer.from(secret)] },
	base64: { expects: 'base64 text', read: (secret) => [asBase64(secret)] },
	hex: { expects: 'hexadecimal text', read: (secret) => [asHex(secret)] },
	whsec: {
		expects: "base64 text, usually after 'whsec_'",
		read: (secret) => [asWhsec(secret)],
	},
	whsecElseText: {
		expects: "base64 text after 'whsec_'",
		read: (secret) => [secret.trim().startsWith('whsec_') ? asWhsec(secret) : asText(secret)],
	},
	whsecAndText: { expects: 'text', read: (secret) => [asText(secret), asWhsec(secret)] },
	htmlText: {
		expects: 'text',
		read: (secret) => [asText(unescapeHtml(secret.replaceAll('&#039;', "'"))), asText(secret)],
	},
	// Node.js reads header bytes as Latin-1, so a token that is not ASCII arrives in that spelling.
	headerText: {
		expects: 'text',
		read: (secret) => [asText(secret), Buffer.from(asText(secret).toString('latin1'))],
	},
} satisfies Record<string, KeyFormat>;

export type KeyFormatName = keyof typeof KEY_FORMATS;
export type KeyKind = 'secret' | 'ed25519' | 'ec';

/** The keys that one credential field stands for. `label` is the field's name in the editor. */
export function readKeys(
	value: unknown,
	label: string,
	format: KeyFormatName,
	kind: KeyKind,
): KeyObject[] {
	const secret = readSecret(value, label);
	if (!secret) return [];
	// Outer spaces and quotes nearly always come from pasting, but the provider may hold them too.
	const spellings = [secret, unquoted(secret), typeof value === 'string' ? value : secret];
	const readings = spellings.filter(Boolean).flatMap((each) => KEY_FORMATS[format].read(each));
	const distinct = uniqWith(
		readings.filter((bytes) => bytes !== undefined),
		(a, b) => a.equals(b),
	);
	const keys = distinct.flatMap((bytes) => toKey(bytes, kind) ?? []);
	if (keys.length) return keys;
	const expected =
		kind === 'secret' ? '' : `an ${kind === 'ec' ? 'ECDSA' : 'Ed25519'} public key as `;
	throw new Problem(
		`The credential's '${label}' does not have the form that this provider uses`,
		`Copy it again from the provider, whole. It should be ${expected}${KEY_FORMATS[format].expects}.`,
	);
}

/** A credential field as text. What an expression without a value prints is no secret. */
export function readSecret(value: unknown, label: string): string {
	// Copying from a web page brings along marks that cannot be seen.
	const text = readText(value, label).replace(/^[\s\p{Cf}]+|[\s\p{Cf}]+$/gu, '');
	return isPlaceholder(unquoted(text)) || /^(""|'')$/.test(text) ? '' : text;
}

function toKey(bytes: Buffer, kind: KeyKind): KeyObject | undefined {
	if (kind === 'secret') return createSecretKey(bytes);
	try {
		const key =
			bytes.length === 32
				? createPublicKey({
						format: 'jwk',
						key: { kty: 'OKP', crv: 'Ed25519', x: bytes.toString('base64url') },
					})
				: createPublicKey({ format: 'der', type: 'spki', key: bytes });
		return key.asymmetricKeyType === kind ? key : undefined;
	} catch {
		return undefined;
	}
}
