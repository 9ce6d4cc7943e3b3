import { isDeepStrictEqual } from 'node:util';
import { DateTime } from 'luxon';
import type { INodeProperties, ITriggerFunctions } from 'n8n-workflow';
import { environmentField, readEnvironment } from '../../lib/n8n/environment.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { parametersOf } from '../../lib/n8n/parameter.ts';
import { pingUrlField } from '../../lib/n8n/ping.ts';
import { readRows } from '../../lib/n8n/rows.ts';
import { graceField, readSchedule, scheduleFields } from '../../lib/n8n/schedule-fields.ts';
import { readChoice, readText } from '../../lib/policy/input.ts';
import { Problem } from '../../lib/policy/problem.ts';
import type { Expectation } from '../../lib/policy/schedule.ts';
import { WATCHED_KINDS } from '../../lib/store/findings.ts';

const jobField: INodeProperties = {
	displayName: 'Job',
	name: 'job',
	type: 'string',
	required: true,
	default: '',
	placeholder: 'e.g. nightly-sync',
	description: "The name in the job's Heartbeat node",
};

const expectField: INodeProperties = {
	displayName: 'Expect',
	name: 'expect',
	type: 'options',
	default: 'interval',
	options: [
		{ name: 'At an Interval', value: 'interval' },
		{ name: 'By Cron Expression', value: 'cron' },
	],
};

const declaredGraceField: INodeProperties = {
	...graceField,
	default: null,
	description:
		'How long after its time a beat may come. Leave empty for half the period, from 10 seconds to 1 hour.',
};

const jobsField: INodeProperties = {
	displayName: 'Expected Jobs',
	name: 'jobs',
	type: 'fixedCollection',
	typeOptions: { multipleValues: true },
	placeholder: 'Add Job',
	default: {},
	description: 'A job is watched from its first beat. List it here to be told if that never comes.',
	options: [
		{
			displayName: 'Job',
			name: 'values',
			values: [jobField, expectField, ...scheduleFields, declaredGraceField],
		},
	],
};

const watchField: INodeProperties = {
	displayName: 'Watch',
	name: 'watch',
	type: 'multiOptions',
	default: ['backlog', 'circuit', 'digest', 'errors', 'job', 'letters'],
	options: [
		{ name: 'Backlogs', value: 'backlog' },
		{ name: 'Circuits', value: 'circuit' },
		{ name: 'Daily Digest', value: 'digest' },
		{ name: 'Error Groups', value: 'errors' },
		{ name: 'Jobs', value: 'job' },
		{ name: 'Letters Waiting for a Person', value: 'letters' },
	],
};

const reminderField: INodeProperties = {
	displayName: 'Remind Every (Minutes)',
	name: 'reminderMinutes',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 43_200 },
	default: 240,
	description: 'How often an open incident is sent again. Use 0 for never.',
};

const backlogSizeField: INodeProperties = {
	displayName: 'Backlog Size',
	name: 'backlogSize',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 100_000, numberPrecision: 0 },
	default: 1000,
	description: 'More open letters than this in one queue raise an alert',
};

const backlogAgeField: INodeProperties = {
	displayName: 'Backlog Age (Hours)',
	name: 'backlogHours',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 8760 },
	default: 24,
	description: 'A letter that has been open longer raises an alert',
};

const growingCountField: INodeProperties = {
	displayName: 'Growing Group Size',
	name: 'growingCount',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 1_000_000_000, numberPrecision: 0 },
	default: 10,
	description:
		"An error group raises an alert with this many failures, spread over 'Growing Group Age'",
};

const growingAgeField: INodeProperties = {
	displayName: 'Growing Group Age (Minutes)',
	name: 'growingMinutes',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 43_200 },
	default: 30,
	description: 'How long an error group must have kept failing to raise an alert',
};

const digestTimeField: INodeProperties = {
	displayName: 'Digest Time',
	name: 'digestTime',
	type: 'string',
	default: '08:00',
	description: "When the daily digest is sent, in this workflow's time zone",
};

const pingField = pingUrlField(
	"An outside monitor's address to call every minute while all is well, so that it notices a dead n8n",
);

export const watchdogFields: INodeProperties[] = [
	{
		displayName:
			'Send the alert in this workflow, and let that node stop on failure. A failed execution is what makes an alert come again.',
		name: 'deliveryNotice',
		type: 'notice',
		default: '',
	},
	jobsField,
	optionsOf(
		watchField,
		reminderField,
		backlogSizeField,
		backlogAgeField,
		growingCountField,
		growingAgeField,
		digestTimeField,
		environmentField,
		pingField,
	),
];

function readDailyCron(value: unknown, label: string): string {
	const text = readText(value, label).replace('.', ':').replaceAll(' ', '') || '8';
	const time = ['H:mm', 'H:mm:ss', 'H', 'h:mma', 'ha']
		.map((format) => DateTime.fromFormat(text, format, { zone: 'UTC', locale: 'en' }))
		.find((reading) => reading.isValid);
	if (time) return `${time.minute} ${time.hour} * * *`;
	throw new Problem(`'${label}' is not a time of day`, 'Write it such as 08:00 or 17:30');
}

function readDeclared(context: ITriggerFunctions, zone: string): Map<string, Expectation> {
	const declared = new Map<string, Expectation>();
	readRows(context, jobsField, (row) => {
		const name = row.field(jobField).name();
		const grace = row.field(declaredGraceField);
		const expectation = {
			...readSchedule(row, row.field(expectField).choice(), zone),
			...(grace.isSet && { graceSeconds: grace.number() }),
		};
		if (!isDeepStrictEqual(declared.getOrInsert(name, expectation), expectation))
			throw new Problem(`The job "${name}" has a second schedule`, 'Keep one row for each job');
	});
	return declared;
}

export function readSettings(context: ITriggerFunctions) {
	const parameters = parametersOf(context);
	const zone = context.getTimezone();
	const number = (field: INodeProperties) => parameters.option(field).number();
	const kinds = parameters
		.option(watchField)
		.list()
		.map((kind) => readChoice(kind, 'Watch', [...WATCHED_KINDS, 'digest' as const]));
	if (kinds.length === 0)
		throw new Problem(
			"'Watch' is empty",
			"Choose what to watch, or remove 'Watch' to watch everything",
		);
	if (kinds.includes('letters') || kinds.includes('backlog')) kinds.push('consumer');
	return {
		id: `${context.getWorkflow().id} ${context.getNode().id}`,
		kinds,
		limits: {
			backlogSize: number(backlogSizeField),
			backlogSeconds: Math.round(number(backlogAgeField) * 3600),
			growingCount: number(growingCountField),
			growingSeconds: Math.round(number(growingAgeField) * 60),
		},
		declared: readDeclared(context, zone),
		reminderSeconds: number(reminderField) * 60 || null,
		digestCron: parameters.option(digestTimeField).parse('time', 0, readDailyCron),
		zone,
		environment: readEnvironment(context, parameters),
		pingUrl: parameters.option(pingField).text(),
	};
}

export type Settings = ReturnType<typeof readSettings>;
