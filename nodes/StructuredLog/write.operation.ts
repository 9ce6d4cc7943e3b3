import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { optionsOf, shownWhen } from '../../lib/n8n/fields.ts';
import { isEmptyItem } from '../../lib/core/analyzer/run-data.ts';
import { pruneWatching } from '../../lib/n8n/upkeep.ts';
import type { LogRecord } from '../../lib/policy/log-record.ts';
import { paced } from '../../lib/policy/pace.ts';
import { redact } from '../../lib/policy/redact.ts';
import { counted } from '../../lib/policy/wording.ts';
import { appendLog } from '../../lib/store/log.ts';
import { appendLines } from './file.ts';
import {
	businessIdField,
	eventField,
	fieldsField,
	levelField,
	messageField,
	redactField,
	sinceField,
} from './record-fields.ts';
import { Recorder } from './recorder.ts';

const destinationField: INodeProperties = {
	displayName: 'Destination',
	name: 'destination',
	type: 'options',
	noDataExpression: true,
	default: 'logger',
	options: [
		{ name: 'JSON Lines File', value: 'file' },
		{ name: 'Server Log', value: 'logger' },
		{
			name: 'Postgres',
			value: 'postgres',
			description: 'Get Many and the dashboard can search it',
		},
	],
};

const filePathField: INodeProperties = {
	displayName: 'File Path',
	name: 'filePath',
	type: 'string',
	default: '~/.n8n-files/reliability.jsonl',
	description: "A file on the machine that runs the workflow, within n8n's file access rules",
};

const retentionField: INodeProperties = {
	displayName: 'Keep for (Days)',
	name: 'retentionDays',
	type: 'number',
	typeOptions: { minValue: 0.01, maxValue: 36_500 },
	default: 30,
};

const onceField: INodeProperties = {
	displayName: 'One Record for All Items',
	name: 'once',
	type: 'boolean',
	default: false,
	description: 'Whether to write one record with the number of items, instead of one for each',
};

export const writeFields = [
	eventField,
	levelField,
	businessIdField,
	fieldsField,
	destinationField,
	...shownWhen({ destination: ['file'] }, filePathField),
	...shownWhen({ destination: ['postgres'] }, retentionField),
	optionsOf(onceField, messageField, redactField, sinceField),
];

/** n8n's text format drops a line's metadata, so the record is the message. */
function toLogger({ context }: Batch, records: LogRecord[]): void {
	for (const record of records) context.logger[record.level](JSON.stringify(record));
}

async function store(batch: Batch, records: LogRecord[]): Promise<void> {
	const { context, parameters } = batch;
	const destination = parameters.field(destinationField).choice();
	if (destination === 'logger') return toLogger(batch, records);
	if (destination === 'file') {
		const lines = records.map((record) => JSON.stringify(record));
		return await appendLines(context, parameters.field(filePathField).text(), lines);
	}
	const db = await connect(context);
	await appendLog(db, records, parameters.field(retentionField).number() * 86_400);
	pruneWatching(db, context.logger);
}

/** Nothing that goes wrong here fails the work. */
export async function write(batch: Batch): Promise<void> {
	const { items, parameters } = batch;
	let records: LogRecord[] = [];
	try {
		const recorder = new Recorder(batch);
		const filled = items.filter((item) => !isEmptyItem(item));
		records = parameters.option(onceField).boolean()
			? [recorder.record(0, filled.length)]
			: await Array.fromAsync(paced(items.keys()), (index) => recorder.record(index));
		recorder.mark(records);
		for (const fault of recorder.faults.values().take(5))
			batch.warn(`A record is incomplete: ${fault}`);
		await store(batch, records);
	} catch (fault) {
		batch.warn(
			`${counted(records.length, 'record')} went to n8n's log instead: ${redact((fault as Error).message)}`,
		);
		toLogger(batch, records);
	}
	for (const index of items.keys()) batch.pass(0, index);
}
