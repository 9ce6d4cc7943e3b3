import { createHmac, hash, randomUUID, timingSafeEqual } from 'node:crypto';

/** Compares in a time that tells nothing of either text, not even its length. */
export function sameSecret(a: Buffer | string, b: Buffer | string): boolean {
	return timingSafeEqual(hash('sha256', a, 'buffer'), hash('sha256', b, 'buffer'));
}

/** `form` shows that a POST comes from one of our pages, `browser` that its sender has signed in before. */
type Purpose = 'form' | 'browser';

export const PASS_SECONDS: Record<Purpose, number> = { form: 86_400, browser: 90 * 86_400 };

const seal = (secret: string, purpose: Purpose, text: string) =>
	`${text}.${createHmac('sha256', secret).update(`${purpose} ${text}`).digest('base64url')}`;

/** A proof that any process with the secret can check. No two are alike. */
export function issuePass(secret: string, purpose: Purpose, now: number): string {
	return seal(secret, purpose, `${now + PASS_SECONDS[purpose] * 1000}.${randomUUID()}`);
}

export function isValidPass(secret: string, purpose: Purpose, pass: string, now: number): boolean {
	const [expiry, nonce] = pass.split('.', 2);
	return sameSecret(pass, seal(secret, purpose, `${expiry}.${nonce}`)) && Number(expiry) > now;
}
