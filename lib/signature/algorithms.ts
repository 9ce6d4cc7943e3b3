import { createHmac, verify, type KeyObject } from 'node:crypto';
import { sameSecret } from '../policy/pass.ts';
import type { KeyKind } from './keys.ts';
import { MAX_SIGNATURES } from './source.ts';

/** The pieces of a signed string, kept apart so that a large body is not copied. */
export type Message = Array<Buffer | string>;

interface Algorithm {
	keyKind: KeyKind;
	maxSignatures: number;
	matches(key: KeyObject, message: Message, signatures: Buffer[]): boolean;
}

export function hmac(digest: string, key: KeyObject | Buffer, message: Message): Buffer {
	return message.reduce((mac, piece) => mac.update(piece), createHmac(digest, key)).digest();
}

const keyedHash = (digest: string): Algorithm => ({
	keyKind: 'secret',
	maxSignatures: MAX_SIGNATURES,
	matches(key, message, signatures) {
		const expected = hmac(digest, key, message);
		return signatures.some((signature) => sameSecret(signature, expected));
	},
});

const publicKey = (keyKind: KeyKind, digest: string | null): Algorithm => ({
	keyKind,
	// Each of these costs another pass over the body.
	maxSignatures: 4,
	matches(key, message, signatures) {
		const whole = Buffer.concat(message.map((piece) => Buffer.from(piece)));
		return signatures.some((signature) => verify(digest, whole, key, signature));
	},
});

export const ALGORITHMS = {
	hmacSha1: keyedHash('sha1'),
	hmacSha256: keyedHash('sha256'),
	hmacSha384: keyedHash('sha384'),
	hmacSha512: keyedHash('sha512'),
	ed25519: publicKey('ed25519', null),
	ecdsaSha256: publicKey('ec', 'sha256'),
	token: {
		keyKind: 'secret',
		maxSignatures: 1,
		matches: (key, _message, tokens) => tokens.some((token) => sameSecret(token, key.export())),
	},
} satisfies Record<string, Algorithm>;

export type AlgorithmName = keyof typeof ALGORITHMS;
