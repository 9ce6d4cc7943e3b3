import type { INodeProperties, INodePropertyOptions } from 'n8n-workflow';
import { readMatchers, type ClassRules } from '../policy/class-rules.ts';
import { FAILURE_CLASSES } from '../policy/failure.ts';
import { readFieldPaths } from '../policy/fields.ts';
import type { Parameter, Parameters } from './parameter.ts';

type Shown = NonNullable<NonNullable<INodeProperties['displayOptions']>['show']>;

/** Shows fields only when other parameters have the given values. */
export function shownWhen(show: Shown, ...fields: INodeProperties[]): INodeProperties[] {
	return fields.map((field) => ({
		...field,
		displayOptions: { ...field.displayOptions, show: { ...show, ...field.displayOptions?.show } },
	}));
}

export function optionsOf(...fields: INodeProperties[]): INodeProperties {
	return {
		displayName: 'Options',
		name: 'options',
		type: 'collection',
		placeholder: 'Add Option',
		default: {},
		options: fields.toSorted((a, b) =>
			a.displayName.toLowerCase() < b.displayName.toLowerCase() ? -1 : 1,
		),
	};
}

/** Turns values such as `in_progress` into the choices of a list. */
export function choicesOf(values: readonly string[]): INodePropertyOptions[] {
	const title = (value: string) =>
		value.replaceAll('_', ' ').replace(/\b\w/g, (c) => c.toUpperCase());
	return values.map((value) => ({ name: title(value), value }));
}

/** The field paths in a parameter. A field dragged in as `{{ $json.id }}` names that field too. */
export function fieldPaths(parameter: Parameter, index: number): string[] {
	const dragged =
		parameter.isExpression &&
		/^=(\s*\{\{\s*\$json[\w.[\]'" -]+\}\}[\s,;]*)+$/.test(parameter.raw as string);
	if (!dragged) return parameter.parse('paths', index, readFieldPaths);
	return readFieldPaths(
		(parameter.raw as string).slice(1).replaceAll('}}', '}},'),
		parameter.label,
	);
}

const MEANINGS = {
	transient: ['Transient', 'did not happen and may work later', 'e.g. 409, 520-527, try again'],
	unknown: ['Unknown', 'may have happened', 'e.g. 503'],
	permanent: ['Permanent', 'will fail again', 'e.g. 501, out of stock'],
} as const;

/** The options with which a user moves status codes and message texts between classes. */
export const classRuleFields: INodeProperties[] = FAILURE_CLASSES.map((kind) => ({
	displayName: `Treat as ${MEANINGS[kind][0]}`,
	name: `${kind}Matches`,
	type: 'string',
	default: '',
	placeholder: MEANINGS[kind][2],
	description: `Status codes, ranges and message texts which mean that the call ${MEANINGS[kind][1]}`,
}));

export function readClassRules(parameters: Parameters, index: number): ClassRules {
	return FAILURE_CLASSES.flatMap((kind, at) =>
		parameters
			.option(classRuleFields[at]!)
			.parse('matchers', index, readMatchers)
			.map((matcher) => ({ ...matcher, class: kind })),
	);
}
