import type { INodeProperties } from 'n8n-workflow';
import { readCron, type Schedule } from '../policy/schedule.ts';
import { UNIT_SECONDS } from '../policy/time-units.ts';
import { shownWhen } from './fields.ts';
import type { Parameters } from './parameter.ts';

const intervalField: INodeProperties = {
	displayName: 'Interval',
	name: 'interval',
	type: 'number',
	typeOptions: { minValue: 0.01, maxValue: 100_000 },
	default: 1,
	description: 'The longest usual time from one beat to the next',
};

const unitField: INodeProperties = {
	displayName: 'Unit',
	name: 'unit',
	type: 'options',
	default: 'hours',
	options: [
		{ name: 'Seconds', value: 'seconds' },
		{ name: 'Minutes', value: 'minutes' },
		{ name: 'Hours', value: 'hours' },
		{ name: 'Days', value: 'days' },
	],
};

const cronField: INodeProperties = {
	displayName: 'Cron Expression',
	name: 'cron',
	type: 'string',
	default: '',
	placeholder: 'e.g. 0 2 * * *',
	description: "When the job runs, in this workflow's time zone",
};

/** They follow a field named `expect`. */
export const scheduleFields = [
	...shownWhen({ expect: ['interval'] }, intervalField, unitField),
	...shownWhen({ expect: ['cron'] }, cronField),
];

export const graceField: INodeProperties = {
	displayName: 'Grace (Seconds)',
	name: 'graceSeconds',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 31_536_000 },
	default: 3600,
	description:
		'How long after its time a beat may come. Without this it is half the period, from 10 seconds to 1 hour.',
};

export function readSchedule(
	parameters: Pick<Parameters, 'field'>,
	expect: 'interval' | 'cron',
	zone: string,
	index = 0,
): Schedule {
	if (expect === 'cron')
		return { cron: parameters.field(cronField).parse('cron', index, readCron), zone };
	const unit = parameters.field(unitField).choice(index);
	return { everySeconds: parameters.field(intervalField).number(index) * UNIT_SECONDS[unit]! };
}
