import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { Lineage, type Step } from '../../lib/n8n/lineage.ts';
import { readNumber } from '../../lib/policy/input.ts';
import { isObject } from '../../lib/policy/json.ts';
import { Problem } from '../../lib/policy/problem.ts';

export const idField: INodeProperties = {
	displayName: 'Letter ID',
	name: 'letterId',
	type: 'string',
	default: '',
	placeholder: 'e.g. 42',
	description:
		'Leave empty for an item that comes from Get Many, Dead Letter Write or Dead Letter Trigger',
};

function letterIdAt({ item: { json } }: Step): unknown {
	if (isObject(json.deadLetter)) return json.deadLetter.id;
	// An order has an `id` too, so only an item that is plainly a letter gives its own.
	return 'queue' in json && 'payload' in json && 'status' in json ? json.id : undefined;
}

/** Returns a reader of the letter that each item means, with the lease of its replay if it is one. */
export function letterReader(
	batch: Batch,
): (index: number) => { id: number; token?: string; requiresLease?: boolean } {
	const lineage = Lineage.of(batch.context);
	const named = batch.parameters.field(idField);
	return (index) => {
		const input = lineage.input(index);
		const ids = named.isSet
			? [named.text(index).replace(/^#/, '')]
			: lineage.nearest(input, letterIdAt, (id) => id, 'letter');
		if (ids.length !== 1) {
			const message =
				ids.length > 1 ? 'was made from several dead letters' : 'does not come from a dead letter';
			throw new Problem(`The item ${message}`, "Enter the letter's ID in 'Letter ID'");
		}
		const id = readNumber(ids[0], named.label, { min: 1, whole: true });
		const replay = lineage.findReplay(input);
		if (replay?.id !== id) return { id };
		// Any sender can put a `deadLetter` field in an item.
		return { id, token: replay.token, requiresLease: !named.isSet && !replay.isTrusted };
	};
}
