import { hash } from 'node:crypto';
import { v4 } from 'uuid';

/**
 * A UUID that depends only on `parts`. It is marked as version 4, which vendors that check the
 * format of an idempotency key accept. Stored keys rest on this formula, so it must never change.
 */
export function stableId(...parts: unknown[]): string {
	return v4({ random: hash('sha256', JSON.stringify(parts), 'buffer') });
}

export function isUuid(value: unknown): value is string {
	return typeof value === 'string' && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(value);
}
