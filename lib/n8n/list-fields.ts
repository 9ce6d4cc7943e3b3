import type { INodeProperties } from 'n8n-workflow';
import { Problem } from '../policy/problem.ts';
import { storable } from '../policy/text.ts';
import type { Parameter, Parameters } from './parameter.ts';

const returnAllField: INodeProperties = {
	displayName: 'Return All',
	name: 'returnAll',
	type: 'boolean',
	default: false,
	description: 'Whether to return all results or only up to a given limit',
};

const limitField: INodeProperties = {
	displayName: 'Limit',
	name: 'limit',
	type: 'number',
	typeOptions: { minValue: 1, numberPrecision: 0 },
	default: 50,
	displayOptions: { show: { returnAll: [false] } },
	description: 'Max number of results to return',
};

export const limitFields = [returnAllField, limitField];

export function readLimit(parameters: Parameters, index: number): number {
	return parameters.field(returnAllField).boolean(index)
		? Number.MAX_SAFE_INTEGER
		: parameters.field(limitField).number(index);
}

export function filtersOf(fields: Record<string, INodeProperties>): INodeProperties {
	return {
		displayName: 'Filters',
		name: 'filters',
		type: 'collection',
		placeholder: 'Add Filter',
		default: {},
		options: Object.values(fields),
	};
}

/** The text to filter by, if one is set. An expression without a value must not widen a list to everything. */
export function filterText(parameter: Parameter, index: number): string | undefined {
	if (!parameter.isSet) return undefined;
	const text = parameter.text(index);
	if (text) return storable(text, 200);
	throw new Problem(
		`'${parameter.label}' has no value`,
		'Check that its expression has a value for every item, or remove the filter',
	);
}
