import { isObject, isRounded } from './json.ts';
import { encodeJson } from './payload.ts';
import { Problem } from './problem.ts';

function exactNumbers(_: string, value: unknown, context?: { source?: string }): unknown {
	if (!isRounded(value) || context?.source === String(value)) return value;
	throw new Problem(
		`The number ${context?.source?.slice(0, 40)} is too large to be kept exactly`,
		'Put it in double quotes',
	);
}

/** Encodes a payload that a person typed, refusing whatever would be stored as something else. */
export function readEditedPayload(text: string): string {
	let payload: unknown;
	try {
		payload = JSON.parse(text.trim(), exactNumbers);
	} catch (error) {
		if (error instanceof Problem) throw error;
		// The parser's own message quotes the payload, which must stay out of the record of actions.
		const place = /\((line \d+) (column \d+)\)$/.exec((error as Error).message);
		throw new Problem(
			`The payload is not valid JSON${place ? ` at ${place[1]}, ${place[2]}` : ''}`,
			'Put text in straight double quotes, with a comma between fields and none after the last',
		);
	}
	if (isObject(payload)) return encodeJson(payload, 'The payload');
	throw new Problem(
		'The payload is not a JSON object',
		'Give the whole item, such as {"id": "ord-1", "amount": 100}',
	);
}
