import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { plain } from '../../lib/n8n/plain.ts';
import type { Database } from '../../lib/store/database.ts';
import {
	deleteJobs,
	listJobs,
	pauseJobs,
	resumeJobs,
	type JobState,
} from '../../lib/store/jobs.ts';
import { jobField } from './job-field.ts';

async function readJobs(batch: Batch) {
	const entries = await batch.read((_, index) => ({
		job: batch.parameters.field(jobField).name(index),
	}));
	return { entries, names: [...new Set(entries.map(({ job }) => job))] };
}

function shown(state: JobState) {
	const { name, status, down, beatAt, startedAt, dueAt, lateAt, count, seconds, message } = state;
	return plain({
		job: name,
		status,
		down,
		beatAt,
		startedAt,
		dueAt,
		lateAt,
		count,
		seconds,
		message,
	});
}

/** Gives each item its job's status, after making the change if one is given. */
export async function getStatus(
	batch: Batch,
	change?: (db: Database, names: string[]) => Promise<void>,
): Promise<void> {
	const { entries, names } = await readJobs(batch);
	const db = await connect(batch.context);
	await change?.(db, names);
	const states = await listJobs(db, { names, limit: names.length });
	const known = new Map(states.map((state) => [state.name, shown(state)]));
	for (const { index, job } of entries)
		batch.pass(0, index, { heartbeat: known.get(job) ?? { job, status: 'unknown', down: false } });
	const missing = change && names.find((name) => !known.has(name));
	if (missing) batch.warn(`No job is named "${missing}", so nothing was changed for it`);
}

export function pause(batch: Batch): Promise<void> {
	const by = `workflow ${originOf(batch.context).workflowName}`;
	return getStatus(batch, (db, names) => pauseJobs(db, names, by));
}

export const resume = (batch: Batch) => getStatus(batch, resumeJobs);

export async function remove(batch: Batch): Promise<void> {
	const { entries, names } = await readJobs(batch);
	const deleted = new Set(await deleteJobs(await connect(batch.context), names));
	for (const { index, job } of entries)
		batch.pass(0, index, { heartbeat: { job, deleted: deleted.has(job) } });
}
