import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { redact } from '../../lib/policy/redact.ts';
import { pingField, signal } from './signal.ts';

const maxSecondsField: INodeProperties = {
	displayName: 'Maximum Duration (Seconds)',
	name: 'maxSeconds',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 31_536_000 },
	default: 3600,
	description:
		"A longer run raises an alert. Without this, a run must finish within the job's grace.",
};

const messageField: INodeProperties = {
	displayName: 'Message',
	name: 'message',
	type: 'string',
	default: '',
	description: 'What the alert says. Without this, it is the message of the failure that led here.',
};

export const startFields = [optionsOf(maxSecondsField, pingField)];
export const failFields = [optionsOf(messageField, pingField)];

export async function start(batch: Batch): Promise<void> {
	const max = batch.parameters.option(maxSecondsField);
	await signal(batch, (index) => ({
		kind: 'start',
		maxSeconds: max.isSet ? max.number(index) : undefined,
	}));
}

export async function fail(batch: Batch): Promise<void> {
	const failures = new Failures(batch);
	const found = (index: number) => {
		const { recognised, failure } = failures.assume(index);
		return recognised ? failure.message : 'The workflow reported a failure.';
	};
	await signal(batch, (index) => ({
		kind: 'fail',
		message: redact(batch.parameters.option(messageField).text(index) || found(index), 600),
	}));
}
