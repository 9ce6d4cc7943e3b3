import type { AlgorithmName, Message } from './algorithms.ts';
import type { Encoding } from './encoding.ts';
import type { Handshakes } from './handshakes.ts';
import type { KeyFormatName } from './keys.ts';
import type { WebhookRequest } from './request.ts';
import type { Source } from './source.ts';
import type { Timestamp } from './timestamp.ts';
import type { Rejection } from './verdict.ts';

/** The strings that the sender may have signed. A signature over any one of them is enough. */
export type Signed = (
	request: WebhookRequest,
	values: {
		/**
		 * On demand, so that a stranger's body is parsed only where the ID in it is signed. As a getter,
		 * it would make V8 keep every body until the next full collection.
		 */
		id: () => string | undefined;
		timestamp?: string;
	},
) => Message[] | Rejection;

/** How one provider signs. */
export interface Scheme {
	name: string;
	/** What the provider calls the value that belongs in the credential. */
	secretName: string;
	signature: Source;
	algorithm: AlgorithmName;
	/** For a provider that names the algorithm in the request. */
	chooseAlgorithm?: (request: WebhookRequest) => AlgorithmName | Rejection;
	key: KeyFormatName;
	encoding: Encoding;
	signed: Signed;
	signsUrl?: boolean;
	/** What the signature covers, where that is less than the whole body. */
	coversOnly?: string;
	timestamp?: Timestamp;
	/** Set only where the ID is unique to a delivery. */
	id?: Source;
	/** For a body whose parts each carry their own signature. All of them must pass. */
	parts?: (request: WebhookRequest) => Iterable<WebhookRequest>;
	handshakes?: Handshakes;
}

/** A scheme with the most common choices filled in. */
export function scheme(
	name: string,
	secretName: string,
	signature: Source,
	differences: Partial<Scheme> = {},
): Scheme {
	return {
		name,
		secretName,
		signature,
		algorithm: 'hmacSha256',
		key: 'text',
		encoding: 'hex',
		signed: (request) => [[request.body]],
		...differences,
	};
}
