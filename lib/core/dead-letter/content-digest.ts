import stringify from 'safe-stable-stringify';
import { stableId } from '../../policy/identifier.ts';
import type { JsonObject } from '../../policy/json.ts';
import { omitTransportFields, redactHeaders } from './headers.ts';

/** A digest of a stored payload that is equal for two deliveries of the same content. */
export function getContentDigest(payload: string): string {
	const { idempotency, ...json } = JSON.parse(payload) as JsonObject;
	return stableId('content', stringify(redactHeaders(omitTransportFields(json))));
}
