import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { choicesOf } from '../../lib/n8n/fields.ts';
import { filterText, filtersOf, limitFields, readLimit } from '../../lib/n8n/list-fields.ts';
import type { Parameter } from '../../lib/n8n/parameter.ts';
import { readInstant } from '../../lib/policy/instant.ts';
import { LOG_LEVELS, type LogLevel } from '../../lib/policy/log-record.ts';
import { searchLog, type LogFilter } from '../../lib/store/log.ts';

/** Large, because with stale statistics Postgres sorts all that match again for every page. */
const PAGE_SIZE = 100_000;

const idField: INodeProperties = {
	displayName: 'Business ID',
	name: 'businessId',
	type: 'string',
	default: '',
	placeholder: 'e.g. 4471',
	description: 'Leave empty for all records',
};

const filters = {
	event: { displayName: 'Event', name: 'event', type: 'string', default: '' },
	executionId: { displayName: 'Execution ID', name: 'executionId', type: 'string', default: '' },
	level: {
		displayName: 'Lowest Level',
		name: 'level',
		type: 'options',
		default: 'warn',
		options: choicesOf(LOG_LEVELS),
	},
	since: { displayName: 'Since', name: 'since', type: 'dateTime', default: '' },
	until: { displayName: 'Until', name: 'until', type: 'dateTime', default: '' },
	workflowId: { displayName: 'Workflow ID', name: 'workflowId', type: 'string', default: '' },
} satisfies Record<string, INodeProperties>;

export const getAllFields = [idField, ...limitFields, filtersOf(filters)];

function readFilter({ context, parameters }: Batch, index: number): LogFilter {
	const option = (name: keyof typeof filters) => parameters.option(filters[name], 'filters');
	const text = (parameter: Parameter) => filterText(parameter, index);
	const instant = (parameter: Parameter) =>
		parameter.isSet
			? readInstant(parameter.value(index), parameter.label, context.getTimezone())
			: undefined;
	return {
		businessId: text(parameters.field(idField)),
		event: text(option('event')),
		executionId: text(option('executionId')),
		workflowId: text(option('workflowId')),
		level: option('level').isSet ? option('level').choice<LogLevel>(index) : undefined,
		since: instant(option('since')),
		until: instant(option('until')),
	};
}

export async function getAll(batch: Batch): Promise<void> {
	const { parameters } = batch;
	const queries = await batch.readDistinct((index) => ({
		filter: readFilter(batch, index),
		limit: readLimit(parameters, index),
	}));
	const db = await connect(batch.context);
	for (const { index, filter, limit } of queries) {
		for (let left = limit, beforeId; left > 0; left -= PAGE_SIZE) {
			const records = await searchLog(db, { ...filter, beforeId }, Math.min(left, PAGE_SIZE));
			for (const json of records) batch.send(0, index, { json });
			if (records.length < PAGE_SIZE) break;
			beforeId = records.at(-1)!.id;
		}
	}
}
