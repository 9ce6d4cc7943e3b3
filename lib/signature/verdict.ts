export interface Answer {
	statusCode: number;
	headers?: Record<string, string>;
	body?: string | object;
}

type Reason =
	| 'missing_signature'
	| 'malformed_signature'
	| 'signature_mismatch'
	| 'timestamp_outside_tolerance'
	| 'unsupported_body';

/** Its texts never quote the request, so they are safe in a log or a chat message. */
export interface Rejection {
	kind: 'invalid';
	reason: Reason;
	message: string;
	likelyCauses: string[];
}

interface Acceptance {
	kind: 'valid';
	deliveryId?: string;
	signedAt?: number;
	usedPreviousSecret: boolean;
}

export interface Greeting {
	kind: 'handshake';
	answer: Answer;
	/** A key that the caller proposes. It is shown to the user and never trusted or stored. */
	offer?: { secret: string; advice: string };
}

export type Verdict = Acceptance | Rejection | Greeting;

export function reject(reason: Reason, message: string, ...likelyCauses: string[]): Rejection {
	return { kind: 'invalid', reason, message, likelyCauses };
}
