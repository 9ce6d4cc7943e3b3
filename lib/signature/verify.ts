import { hash, type KeyObject } from 'node:crypto';
import { Problem } from '../policy/problem.ts';
import { ALGORITHMS } from './algorithms.ts';
import { mismatch, missing, unreadable } from './causes.ts';
import { decode } from './encoding.ts';
import { readKeys, readSecret } from './keys.ts';
import type { WebhookRequest } from './request.ts';
import type { Scheme } from './scheme.ts';
import { checkAge, parseTime } from './timestamp.ts';
import { reject, type Rejection, type Verdict } from './verdict.ts';

/** The fields of the Webhook Signing Secret credential, as they were pasted. */
export interface Secrets {
	secret?: unknown;
	previousSecret?: unknown;
	verifyToken?: unknown;
}

export interface Window {
	arrivedAt: number;
	/** Replaces the provider's own tolerance. */
	toleranceSeconds?: number;
}

/** Judges one request. Whatever the caller sent gives a verdict, and only a faulty set-up throws. */
export function verify(
	scheme: Scheme,
	request: WebhookRequest,
	secrets: Secrets,
	window: Window,
): Verdict {
	// Some handshakes come before the user can have the secret.
	const early = scheme.handshakes?.unsigned?.(request, {
		verifyToken: readSecret(secrets.verifyToken, 'Verify Token'),
		secret: readSecret(secrets.secret, 'Secret'),
		key: () => keysOf(scheme, secrets).current[0]!,
	});
	if (early) return early;

	const { current, previous } = keysOf(scheme, secrets);
	const keys = [...current, ...previous];
	let proof: Proof | undefined;
	for (const part of scheme.parts?.(request) ?? [request]) {
		const result = prove(scheme, part, keys);
		if (result.kind === 'invalid') return result;
		proof = result;
	}
	if (!proof) return missing(scheme, request);

	const { key, signedAt } = proof;
	if (scheme.timestamp && signedAt !== undefined) {
		const tolerance = window.toleranceSeconds ?? scheme.timestamp.toleranceSeconds;
		const late = checkAge(signedAt, window.arrivedAt, tolerance);
		if (late) return late;
	}
	return (
		scheme.handshakes?.signed?.(request, key) ?? {
			kind: 'valid',
			deliveryId: deliveryId(scheme, request),
			signedAt,
			usedPreviousSecret: previous.includes(key),
		}
	);
}

function keysOf(scheme: Scheme, secrets: Secrets) {
	const { keyKind } = ALGORITHMS[scheme.algorithm];
	const current = readKeys(secrets.secret, 'Secret', scheme.key, keyKind);
	if (!current.length) {
		throw new Problem(
			"The credential's 'Secret' is empty",
			`Open the Webhook Signing Secret credential and paste the provider's ${scheme.secretName}`,
		);
	}
	const previous = readKeys(secrets.previousSecret, 'Previous Secret', scheme.key, keyKind);
	return { current, previous };
}

interface Proof {
	kind: 'proof';
	key: KeyObject;
	signedAt?: number;
}

function prove(scheme: Scheme, request: WebhookRequest, keys: KeyObject[]): Proof | Rejection {
	const offered = scheme.signature.read(request);
	if (!offered) return missing(scheme, request);
	const name = scheme.chooseAlgorithm?.(request) ?? scheme.algorithm;
	if (typeof name !== 'string') return name;
	const algorithm = ALGORITHMS[name];
	if (offered.length > algorithm.maxSignatures) {
		return reject(
			'malformed_signature',
			`The request has more than ${algorithm.maxSignatures} signatures`,
			'The request did not come from this provider',
		);
	}
	const signatures = offered.flatMap((text) =>
		name === 'token' ? Buffer.from(text) : (decode(text, scheme.encoding) ?? []),
	);
	if (!signatures.length) return unreadable(`${scheme.encoding} signature`, scheme.signature);

	const timestamp = scheme.timestamp?.from.read(request)?.[0];
	const signedAt = scheme.timestamp && parseTime(timestamp ?? '', scheme.timestamp.unit);
	if (scheme.timestamp && signedAt === undefined) {
		return unreadable('timestamp', scheme.timestamp.from);
	}
	const messages = scheme.signed(request, {
		timestamp,
		id: () => scheme.id?.read(request)?.[0],
	});
	if (!Array.isArray(messages)) return messages;
	const key = keys.find((each) =>
		messages.some((message) => algorithm.matches(each, message, signatures)),
	);
	return key ? { kind: 'proof', key, signedAt } : mismatch(scheme, request);
}

/** A delivery that is named by several values, as a batch of events is, gets a hash of them all. */
function deliveryId(scheme: Scheme, request: WebhookRequest): string | undefined {
	const ids = scheme.id?.read(request, true) ?? [];
	return ids.length > 1 ? hash('sha256', JSON.stringify(ids)) : ids[0];
}
