import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { fieldPaths, shownWhen } from '../../lib/n8n/fields.ts';
import type { Parameter } from '../../lib/n8n/parameter.ts';
import { contentOf, fileDigests } from '../../lib/n8n/stored-item.ts';
import { isUuid } from '../../lib/policy/identifier.ts';
import { isBlank } from '../../lib/policy/input.ts';
import { keyFromFields, keyFromItem, keyFromValue, type Key } from '../../lib/policy/key.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { redact } from '../../lib/policy/redact.ts';
import { findKeyIds } from '../../lib/store/keys.ts';

export const scopeField: INodeProperties = {
	displayName: 'Scope',
	name: 'scope',
	type: 'string',
	required: true,
	default: '',
	placeholder: 'e.g. charge-order',
	description:
		'The business operation that must happen once per key. Workflows that use the same scope share their keys. Changing it forgets them.',
};

const keyFromField: INodeProperties = {
	displayName: 'Key From',
	name: 'keyFrom',
	type: 'options',
	noDataExpression: true,
	default: 'fields',
	options: [
		{
			name: 'Fields',
			value: 'fields',
			description: 'One or more fields of the item. The fastest choice.',
		},
		{ name: 'Expression', value: 'expression', description: 'A value that you compute' },
		{
			name: 'Whole Item',
			value: 'item',
			description: 'A hash of everything in the item, files included',
		},
		{
			name: 'Existing Key',
			value: 'key',
			description: 'An idempotency key that this node made earlier',
		},
	],
};

const keyFieldsField: INodeProperties = {
	displayName: 'Key Fields',
	name: 'keyFields',
	type: 'string',
	required: true,
	default: '',
	requiresDataPath: 'multiple',
	placeholder: 'e.g. body.id',
	description:
		'The names of the fields that identify the item, separated by commas. Their order is part of the key.',
};

const keyField: INodeProperties = {
	displayName: 'Key',
	name: 'key',
	type: 'string',
	required: true,
	default: '',
	placeholder: 'e.g. {{ $json.shop }}-{{ $json.number }}',
	description: 'The value that identifies the item',
};

export const keyFields: INodeProperties[] = [
	scopeField,
	keyFromField,
	...shownWhen({ keyFrom: ['fields'] }, keyFieldsField),
	...shownWhen({ keyFrom: ['expression', 'key'] }, keyField),
];

const EXPRESSION = /(\{\{[^]*?\}\})/;

/** Whether the user has said how to make the key, on an operation where that is optional. */
export function hasKey({ parameters }: Batch): boolean {
	const from = parameters.field(keyFromField).choice();
	const source = parameters.field(from === 'fields' ? keyFieldsField : keyField);
	return parameters.field(scopeField).isSet && (from === 'item' || source.isSet);
}

/** n8n prints a missing value as nothing, so `order-{{ $json.id }}` would give many items one key. */
function checkFilled(
	{ context }: Batch,
	{ raw, isExpression }: Parameter,
	value: unknown,
	index: number,
): void {
	if (!isExpression || typeof value !== 'string') return;
	const parts = (raw as string).slice(1).split(EXPRESSION);
	if (parts.length === 3 && !parts[0] && !parts[2]) return;
	for (let at = 1; at < parts.length; at += 2) {
		// An expression is costly, so it is evaluated alone only where the texts around it have met.
		const around = parts[at - 1]! + parts[at + 1]!;
		const last = at === parts.length - 2;
		const met =
			at === 1
				? value.startsWith(around) && (!last || value === around)
				: last
					? value.endsWith(around)
					: value.includes(around);
		if (met && isBlank(context.evaluateExpression(parts[at]!, index))) {
			throw new Problem(
				`In 'Key', ${parts[at]} has no value`,
				'Check that it has a value for every item',
			);
		}
	}
}

/** A key that is the same for every item would make all but the first a Duplicate. */
export function checkKeyVaries({ parameters }: Batch): void {
	const key = parameters.field(keyField);
	const isComputed = ({ isExpression, raw }: Parameter) =>
		isExpression && (raw as string).includes('{{');
	if (!['expression', 'key'].includes(parameters.field(keyFromField).choice())) return;
	if (!key.isSet || isComputed(key) || isComputed(parameters.field(scopeField))) return;
	throw new Problem(
		`'Key' is the fixed text "${redact(key.text(), 60)}", so every item would get the same key`,
		"Set 'Key From' to 'Fields' and enter the field's name, or make 'Key' an expression such as {{ $json.body.id }}",
	);
}

/** The stored key for each existing key of the batch that a corrected item sent to its destination. */
async function readKeyIds({ context, items, parameters }: Batch): Promise<Map<string, string>> {
	if (context.getExecuteData().node.parameters.operation === 'deriveKey') return new Map();
	const readText = (index: number) => parameters.field(keyField).text(index).toLowerCase();
	const keys = await Promise.allSettled(items.map((_, index) => Promise.try(readText, index)));
	const values = keys.map((key) => key.status === 'fulfilled' && key.value);
	return await findKeyIds(await connect(context), values.filter(isUuid));
}

/** Returns a reader of each item's key. */
export function keyReader(batch: Batch): (index: number) => Promise<Key> {
	const { context, items, parameters } = batch;
	const from = parameters.field(keyFromField).choice();
	let keyIds: Promise<Map<string, string>> | undefined;
	return async (index) => {
		const scope = parameters.field(scopeField).name(index);
		const item = items[index]!;
		if (from === 'fields')
			return keyFromFields(scope, item.json, fieldPaths(parameters.field(keyFieldsField), index));
		if (from === 'item') {
			const { idempotency, ...json } = contentOf(item).json;
			return keyFromItem(scope, json, await fileDigests(context, item));
		}
		const key = parameters.field(keyField);
		if (from === 'expression') {
			const value = key.value(index);
			checkFilled(batch, key, value, index);
			return keyFromValue(scope, value);
		}
		const id = key.text(index).toLowerCase();
		if (isUuid(id)) return { id: (await (keyIds ??= readKeyIds(batch))).get(id) ?? id, scope };
		throw new Problem(
			"'Key' is not an idempotency key",
			"Use the value of idempotency.key, or choose another 'Key From'",
		);
	};
}
