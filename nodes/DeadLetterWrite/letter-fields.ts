import type { INodeProperties } from 'n8n-workflow';
import { classRuleFields, fieldPaths, optionsOf } from '../../lib/n8n/fields.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import type { Parameters } from '../../lib/n8n/parameter.ts';
import { idAt } from '../../lib/policy/id-text.ts';
import { readList, readNumber } from '../../lib/policy/input.ts';
import type { JsonObject } from '../../lib/policy/json.ts';
import type { Severity } from '../../lib/policy/letter.ts';
import { storable } from '../../lib/policy/text.ts';
import type { Report } from '../../lib/store/reports.ts';

const queueField = nameField('queues', {
	displayName: 'Queue',
	name: 'queue',
	placeholder: 'e.g. charge-order',
	description: "Leave empty to use the scope of the item's claim, or else the workflow's name",
});

const severityField: INodeProperties = {
	displayName: 'Severity',
	name: 'severity',
	type: 'options',
	default: 'medium',
	description:
		'Without this, transient failures are low, permanent ones medium and unknown outcomes high',
	options: [
		{ name: 'Critical', value: 'critical' },
		{ name: 'High', value: 'high' },
		{ name: 'Low', value: 'low' },
		{ name: 'Medium', value: 'medium' },
	],
};

const businessIdField: INodeProperties = {
	displayName: 'Business ID Field',
	name: 'businessIdField',
	type: 'string',
	default: 'id',
	requiresDataPath: 'single',
	description:
		"The field of the original item that people will search by. Without this, a claimed item uses its key's values.",
};

const scheduleField: INodeProperties = {
	displayName: 'Retry Schedule (Minutes)',
	name: 'retryMinutes',
	type: 'string',
	default: '1, 5, 30, 120, 360',
	description:
		'The wait before each automatic replay by Dead Letter Trigger. Leave empty for none.',
};

export const letterFields = [
	queueField,
	optionsOf(severityField, businessIdField, scheduleField, ...classRuleFields),
];

const readMinutes = (value: unknown, label: string) =>
	readList(value, label)
		.flatMap((part) => part.split(/\s+/))
		.map((part) => readNumber(part, label, { max: 525_600 }));

/** The user's choices for the letter of input `index`, whose original is `json`. */
export function readChoices(
	parameters: Parameters,
	index: number,
	json: JsonObject,
	claimed: boolean,
): Partial<Report> {
	const queue = parameters.field(queueField);
	const severity = parameters.option(severityField);
	const businessField = parameters.option(businessIdField);
	const [path] = claimed && !businessField.isSet ? [] : fieldPaths(businessField, index);
	const id = idAt(json, path);
	return {
		queue: queue.text(index) ? queue.name(index) : undefined,
		severity: severity.isSet ? severity.choice<Severity>(index) : undefined,
		businessId: id && storable(id.trim(), 200),
		retryMinutes: parameters.option(scheduleField).parse('minutes', index, readMinutes),
	};
}
