import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { isEmptyItem } from '../../lib/core/analyzer/run-data.ts';
import { graceField, readSchedule, scheduleFields } from '../../lib/n8n/schedule-fields.ts';
import { isBlank } from '../../lib/policy/input.ts';
import type { Beat } from '../../lib/policy/job.ts';
import { pingField, signal } from './signal.ts';
import { triggerSchedule } from './trigger-schedule.ts';

const expectField: INodeProperties = {
	displayName: 'Expect',
	name: 'expect',
	type: 'options',
	default: 'automatic',
	description: 'When the next beat is due',
	options: [
		{
			name: 'Automatically',
			value: 'automatic',
			description:
				"As the Watchdog Trigger declares it, or by this workflow's Schedule Trigger, or else daily",
		},
		{ name: 'At an Interval', value: 'interval' },
		{ name: 'By Cron Expression', value: 'cron' },
	],
};

const minCountField: INodeProperties = {
	displayName: 'Minimum Count',
	name: 'minCount',
	type: 'number',
	typeOptions: { minValue: 0, numberPrecision: 0 },
	default: 0,
	description:
		'A run with fewer items raises an alert. Turn on Always Output Data in the node before, so that an empty run gets here.',
};

const countField: INodeProperties = {
	displayName: 'Count',
	name: 'count',
	type: 'number',
	typeOptions: { minValue: 0 },
	default: 0,
	description: 'How many items the run handled, where that is not the number that reach this node',
};

export const beatFields = [
	expectField,
	...scheduleFields,
	minCountField,
	optionsOf(graceField, countField, pingField),
];

/** n8n does not run a node that gets no items, which the editor can say before it first happens. */
function hintAtEmptyRuns(batch: Batch, { lineage }: Failures): void {
	const [, ...earlier] = lineage
		.path(lineage.input(0))
		.map((step) => lineage.node(step))
		.toArray()
		.reverse();
	if (earlier.length === 0 || earlier.some((node) => node?.alwaysOutputData)) return;
	batch.hint(
		`A run that finds no items will not reach this node, and shows as missed. Turn on 'Always Output Data' in '${earlier.at(-1)?.name}'.`,
	);
}

export async function beat(batch: Batch): Promise<void> {
	const { context, parameters, items } = batch;
	const failures = new Failures(batch);
	if (context.getMode() === 'manual') hintAtEmptyRuns(batch, failures);
	const inferred = triggerSchedule(context);
	const zone = context.getTimezone();
	const grace = parameters.option(graceField);
	const stated = parameters.option(countField);
	const countOf = (index: number) => {
		if (!stated.isSet) return Number(!isEmptyItem(items[index]!) && !failures.find(index));
		return isBlank(stated.value(index)) ? 0 : stated.number(index);
	};

	const read = (index: number): Beat => {
		const expect = parameters.field(expectField).choice<'automatic' | 'interval' | 'cron'>(index);
		return {
			kind: 'beat',
			count: countOf(index),
			minCount: parameters.field(minCountField).number(index),
			stated: expect === 'automatic' ? undefined : readSchedule(parameters, expect, zone, index),
			inferred,
			graceSeconds: grace.isSet ? grace.number(index) : undefined,
		};
	};
	await signal(batch, read, (beats) =>
		stated.isSet
			? beats[0]!
			: { ...beats[0]!, count: beats.reduce((sum, { count }) => sum + count, 0) },
	);
}
