import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import type { Step } from '../../lib/n8n/lineage.ts';
import { limiterOf, type Limiter } from '../../lib/policy/limiter.ts';
import { pauseLimiters, resetLimiters } from '../../lib/store/turns.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import { limiterField } from './fields.ts';

const namedField = nameField('limiters', {
	displayName: 'Limiter',
	name: 'limiter',
	placeholder: 'Found through Limit Rate',
	description:
		'Name it to pause all its keys. If empty, the limiter and key that the item passed are paused.',
});

const fallbackField: INodeProperties = {
	displayName: 'Pause Without Retry-After (Seconds)',
	name: 'fallbackSeconds',
	type: 'number',
	typeOptions: { minValue: 0, maxValue: 86_400 },
	default: 1,
	description: 'How long to pause after a 429 that names no time',
};

export const pauseFields = [namedField, optionsOf(fallbackField)];

const permitAt = (step: Step) => step.note?.permit as Limiter | undefined;

export async function pause(batch: Batch): Promise<void> {
	const { parameters } = batch;
	const failures = new Failures(batch);
	const named = parameters.field(namedField);
	const limiterFor = (index: number, from: Step) =>
		named.isSet
			? limiterOf('rate', named.name(index))
			: failures.lineage.path(from).map(permitAt).find(Boolean);

	const read = await batch.readLeniently((_, index) => {
		const { failure, step, wholeBatch } = failures.find(index) ?? {};
		// A gate's own time to retry is not the service's word.
		const refused = !failure?.blocked && (failure?.retryAt || failure?.reason === 'rate_limited');
		const forMs = refused
			? Date.parse(failure.retryAt ?? '') - Date.now() ||
				parameters.option(fallbackField).number(index) * 1000
			: 0;
		const limiter = forMs > 0 ? limiterFor(index, wholeBatch?.[0] ?? step!) : undefined;
		batch.pass(0, index);
		return { limiter, forMs };
	});
	const asked = read.filter(({ forMs }) => forMs > 0);
	const pauses = asked.flatMap(({ limiter, forMs }) => (limiter ? { ...limiter, forMs } : []));
	if (pauses.length < asked.length)
		batch.warn("An item could not be followed back to Limit Rate. Name the limiter in 'Limiter'.");
	try {
		if (pauses.length > 0) await pauseLimiters(await connect(batch.context), pauses);
	} catch (fault) {
		// Stopping here would keep the failures from Backoff Wait and Dead Letter Write.
		batch.warn(`The limiter was not paused. ${(fault as Error).message}.`);
	}
}

export async function reset(batch: Batch): Promise<void> {
	const entries = await batch.read((_, index) => ({
		name: batch.parameters.field(limiterField).name(index),
	}));
	await resetLimiters(await connect(batch.context), [...new Set(entries.map(({ name }) => name))]);
	for (const { index } of entries) batch.pass(0, index);
}
