import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { environmentField, readEnvironment } from '../../lib/n8n/environment.ts';
import { choicesOf, classRuleFields, optionsOf, readClassRules } from '../../lib/n8n/fields.ts';
import { readRows } from '../../lib/n8n/rows.ts';
import type { SeverityRule } from '../../lib/policy/error-report.ts';
import { FAILURE_CLASSES } from '../../lib/policy/failure.ts';
import { SEVERITIES, type Severity } from '../../lib/policy/letter.ts';
import { redact } from '../../lib/policy/redact.ts';

const contains = (name: string, displayName: string, placeholder: string): INodeProperties => ({
	displayName,
	name,
	type: 'string',
	default: '',
	placeholder,
});

const workflowField = contains('workflow', 'Workflow Name Contains', 'e.g. payments');
const nodeField = contains('node', 'Node Name Contains', 'e.g. Charge');
const messageField = contains('message', 'Message Contains', 'e.g. out of stock');

const classField: INodeProperties = {
	displayName: 'Class',
	name: 'class',
	type: 'options',
	default: 'any',
	options: choicesOf(['any', ...FAILURE_CLASSES]),
};

const severityField: INodeProperties = {
	displayName: 'Severity',
	name: 'severity',
	type: 'options',
	default: 'critical',
	options: choicesOf(SEVERITIES),
};

const rulesField: INodeProperties = {
	displayName: 'Severity Rules',
	name: 'rules',
	type: 'fixedCollection',
	typeOptions: { multipleValues: true, sortable: true },
	placeholder: 'Add Rule',
	default: {},
	description: 'The first rule whose filled-in fields all match sets the severity',
	options: [
		{
			displayName: 'Rule',
			name: 'values',
			values: [workflowField, nodeField, messageField, classField, severityField],
		},
	],
};

const notifyFromField: INodeProperties = {
	displayName: 'Notify From Severity',
	name: 'notifyFrom',
	type: 'options',
	default: 'medium',
	options: choicesOf(SEVERITIES),
	description: 'Failures below this go to Hold',
};

const quietField: INodeProperties = {
	displayName: 'Quiet Time (Minutes)',
	name: 'quietMinutes',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 43_200 },
	default: 120,
	description: 'After this long without a like failure, the next one notifies again',
};

const detailsField: INodeProperties = {
	displayName: 'Include Stack and Details',
	name: 'includeDetails',
	type: 'boolean',
	default: false,
	description: "Whether to add a 'details' field with the stack and the raw messages, redacted",
};

export const reportFields: INodeProperties[] = [
	{
		displayName:
			'With a credential, like failures are grouped and only the first goes to Notify. Without one, each does.',
		name: 'groupingNotice',
		type: 'notice',
		default: '',
	},
	rulesField,
	optionsOf(environmentField, notifyFromField, quietField, detailsField, ...classRuleFields),
];

/** A mistake in a setting must not silence the alert, so that setting is left at its default. */
export function readSettings(batch: Batch) {
	const { context, parameters } = batch;
	const orElse = <T>(fallback: T, read: () => T): T => {
		try {
			return read();
		} catch (fault) {
			batch.warn(`A setting is ignored: ${redact((fault as Error).message)}`);
			return fallback;
		}
	};
	return {
		rules: orElse([], () =>
			readRows(context, rulesField, (row): SeverityRule => ({
				workflow: row.field(workflowField).text().toLowerCase(),
				node: row.field(nodeField).text().toLowerCase(),
				message: row.field(messageField).text().toLowerCase(),
				class: row.field(classField).choice(),
				severity: row.field(severityField).choice(),
			})),
		),
		classRules: orElse([], () => readClassRules(parameters, 0)),
		environment: orElse('n8n', () => readEnvironment(context, parameters)),
		notifyFrom: orElse<Severity>('medium', () => parameters.option(notifyFromField).choice()),
		quietSeconds:
			60 * orElse(quietField.default as number, () => parameters.option(quietField).number()),
		includeDetails: orElse(false, () => parameters.option(detailsField).boolean()),
	};
}

export type Settings = ReturnType<typeof readSettings>;
