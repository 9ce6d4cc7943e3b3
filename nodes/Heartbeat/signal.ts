import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { ping, pingUrlField } from '../../lib/n8n/ping.ts';
import { afterSignal, type Signal } from '../../lib/policy/job.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { changeJobs } from '../../lib/store/jobs.ts';
import { jobField } from './job-field.ts';

export const pingField = pingUrlField(
	"An outside monitor's address to call as well. Its failure never fails the job.",
);

const MAX_PINGS = 100;

async function pingAll(batch: Batch, urls: string[]): Promise<void> {
	const distinct = [...new Set(urls)];
	const faults = await Promise.all(
		distinct.slice(0, MAX_PINGS).map((url) => ping(batch.context, url)),
	);
	if (distinct.length > MAX_PINGS) faults.push(`Only the first ${MAX_PINGS} addresses were pinged`);
	for (const fault of new Set(faults)) if (fault) batch.warn(fault);
}

/** Sends one signal for each job that the items name, made by `combine` from theirs. Items pass through. */
export async function signal<T extends Signal>(
	batch: Batch,
	read: (index: number) => T,
	combine: (signals: T[]) => T = (signals) => signals[0]!,
): Promise<void> {
	const { context, parameters } = batch;
	const entries = await batch.read((_, index) => ({
		job: parameters.field(jobField).name(index),
		signal: read(index),
		url: parameters.option(pingField).text(index),
	}));
	const jobs = Map.groupBy(entries, ({ job }) => job);
	const signals = new Map<string, Signal>(
		jobs.entries().map(([job, own]) => [job, combine(own.map((entry) => entry.signal))]),
	);
	const origin = originOf(context);
	const faulty = new Set<string>();
	try {
		await changeJobs(await connect(context), [...jobs.keys()], (before, clock) => {
			const job = afterSignal(before, signals.get(before.name)!, origin, clock);
			if (job.fault) faulty.add(job.name);
			return job;
		});
	} catch (fault) {
		// A passing outage must not stop the work that is watched. A wrong set-up would never be noticed.
		if (!(fault instanceof Problem && fault.temporary)) throw fault;
		batch.warn(`The heartbeat was not recorded: ${fault.message}`);
	}
	if (origin.manual) batch.hint('A run in the editor raises no alert. Published runs are watched.');

	// An outside monitor notices a bad run by its silence.
	const isBad = (job: string, sent = signals.get(job)!) =>
		sent.kind === 'beat' && (faulty.has(job) || sent.count < sent.minCount);
	await pingAll(
		batch,
		entries.flatMap(({ job, url }) => (url && !isBad(job) ? url : [])),
	);
	for (const { index } of entries) batch.pass(0, index);
}
