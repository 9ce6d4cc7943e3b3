import type { INodeProperties } from 'n8n-workflow';
import { choicesOf } from '../../lib/n8n/fields.ts';
import { filterText, filtersOf } from '../../lib/n8n/list-fields.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import type { Parameter, Parameters } from '../../lib/n8n/parameter.ts';
import { FAILURE_CLASSES } from '../../lib/policy/failure.ts';
import { readChoice } from '../../lib/policy/input.ts';
import { LETTER_STATUSES, SEVERITIES } from '../../lib/policy/letter.ts';
import type { LetterFilter } from '../../lib/store/letters.ts';

export const queueField = nameField('queues', {
	displayName: 'Queue',
	name: 'queue',
	placeholder: 'e.g. charge-order',
	description: 'Leave empty for all queues',
});

const anyOf = (displayName: string, name: string, values: readonly string[]): INodeProperties => ({
	displayName,
	name,
	type: 'multiOptions',
	default: [],
	options: choicesOf(values),
});

const minutes = (displayName: string, name: string): INodeProperties => ({
	displayName,
	name,
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 52_560_000 },
	default: 60,
});

const FILTERS = {
	afterId: {
		displayName: 'After ID',
		name: 'afterId',
		type: 'number',
		typeOptions: { minValue: 0, numberPrecision: 0 },
		default: 0,
		description: 'The last ID of the page before, to go through a long list in pages',
	},
	businessId: { displayName: 'Business ID', name: 'businessId', type: 'string', default: '' },
	classes: anyOf('Class', 'class', FAILURE_CLASSES),
	newerThan: minutes('Newer Than (Minutes)', 'newerThanMinutes'),
	olderThan: minutes('Older Than (Minutes)', 'olderThanMinutes'),
	severities: anyOf('Severity', 'severity', SEVERITIES),
	statuses: anyOf('Status', 'status', LETTER_STATUSES),
	waiting: {
		displayName: 'Waiting for a Person',
		name: 'waitingForPerson',
		type: 'boolean',
		default: true,
		description:
			'Whether to take only the letters that will not be tried again by themselves, or only the others',
	},
	workflow: {
		displayName: 'Workflow',
		name: 'workflow',
		type: 'string',
		default: '',
		description: 'Its ID or name',
	},
} satisfies Record<string, INodeProperties>;

export const filterFields = [queueField, filtersOf(FILTERS)];

export function readQueue(parameters: Parameters, index: number): string | undefined {
	const queue = parameters.field(queueField);
	return queue.isSet ? queue.name(index) : undefined;
}

export function readFilter(parameters: Parameters, index: number): LetterFilter {
	const read = <T>(field: INodeProperties, reader: (parameter: Parameter) => T) => {
		const parameter = parameters.option(field, 'filters');
		return parameter.isSet ? reader(parameter) : undefined;
	};
	const chosen =
		<T extends string>(values: readonly T[]) =>
		(parameter: Parameter) => {
			const list = parameter.list(index).map((value) => readChoice(value, parameter.label, values));
			return list.length > 0 || parameter.isExpression ? list : undefined;
		};
	return {
		queue: readQueue(parameters, index),
		afterId: read(FILTERS.afterId, (p) => p.number(index)),
		businessId: read(FILTERS.businessId, (p) => filterText(p, index)),
		workflow: read(FILTERS.workflow, (p) => filterText(p, index)),
		classes: read(FILTERS.classes, chosen(FAILURE_CLASSES)),
		severities: read(FILTERS.severities, chosen(SEVERITIES)),
		statuses: read(FILTERS.statuses, chosen(LETTER_STATUSES)),
		newerThanSeconds: read(FILTERS.newerThan, (p) => p.number(index) * 60),
		olderThanSeconds: read(FILTERS.olderThan, (p) => p.number(index) * 60),
		waitingForPerson: read(FILTERS.waiting, (p) => p.boolean(index)),
	};
}
