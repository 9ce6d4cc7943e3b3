import type { Batch } from '../../lib/n8n/batch.ts';
import { reconnect } from '../../lib/n8n/connect.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { classRuleFields, optionsOf, readClassRules } from '../../lib/n8n/fields.ts';
import { isEditorRun } from '../../lib/n8n/internals/engine.ts';
import type { Step } from '../../lib/n8n/lineage.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import { latestClass, type Failure } from '../../lib/policy/failure.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { insertCircuits, recordOutcomes, type Outcome } from '../../lib/store/circuits.ts';
import { countCalls } from './call-count.ts';
import { newBatchId, readSettings, ticketAt, type Ticket } from './settings.ts';

const SUCCEEDED = 0;
const FAILED = 1;

const namedField = nameField('circuits', {
	displayName: 'Circuit',
	name: 'circuit',
	placeholder: 'Found through Check',
	description:
		'Needed only when the item cannot be followed back to its Check, or has passed several',
});

export const recordFields = [namedField, optionsOf(...classRuleFields)];

interface Call {
	ticket: Ticket;
	failure?: Failure;
	/** How many calls the item stands for. */
	weight: number;
}

/** A permanent failure is the item's own, and shows that the service answers. */
const counts = ({ failure }: Call) => failure !== undefined && latestClass(failure) !== 'permanent';
const total = (calls: Call[]) => calls.reduce((sum, { weight }) => sum + weight, 0);

function outcomeOf(name: string, calls: Call[]): Outcome {
	// Results of an older generation could change nothing, so only the newest is sent.
	const newest = calls.reduce((a, b) =>
		(b.ticket.generation ?? -1) > (a.ticket.generation ?? -1) ? b : a,
	);
	const { generation, settings } = newest.ticket;
	const current = calls.filter(({ ticket }) => ticket.generation === generation);
	const results = [...Map.groupBy(current, ({ ticket }) => ticket.batch)].map(([batch, group]) => ({
		batch,
		size: group[0]!.ticket.size || total(group),
		retries: total(group.filter(({ ticket }) => ticket.retry)),
		failed: total(group.filter(counts)),
	}));
	return {
		name,
		generation,
		settings,
		results,
		lastFailure: current.findLast(counts)?.failure?.message,
	};
}

function ticketReader(batch: Batch, { lineage }: Failures) {
	const named = batch.parameters.field(namedField);
	const batchId = newBatchId();
	return (index: number, from: Step): Ticket => {
		const name = named.isSet ? named.name(index) : undefined;
		const found = lineage.nearest(
			from,
			(step) => ticketAt(step, name),
			(ticket) => ticket.name,
			`ticket ${name ?? ''}`,
		);
		if (found.length === 1) return found[0]!;
		if (name)
			return {
				name,
				settings: readSettings(batch.parameters, index),
				batch: batchId,
				size: 0,
				retry: false,
			};
		throw new Problem(
			found.length > 1
				? 'The item was made from calls on several circuits'
				: 'No Check was found for the item',
			"Put Check before the call, or name the circuit in 'Circuit'",
		);
	};
}

export async function record(batch: Batch): Promise<void> {
	const failures = new Failures(batch);
	const readTicket = ticketReader(batch, failures);
	const calls: Call[] = [];
	await batch.readLeniently((_, index) => {
		if (failures.isFiller(index)) return {};
		const found = failures.find(index, readClassRules(batch.parameters, index), 'sinceCheck');
		// A blocked item made no call, so it has no result to count.
		if (!found?.failure.blocked) {
			const from = found?.wholeBatch?.[0] ?? failures.lineage.input(index);
			const admitted = readTicket(index, from);
			const ticket = countCalls(failures.lineage, found?.step ?? from, admitted);
			calls.push({ ticket, failure: found?.failure, weight: found?.wholeBatch?.length ?? 1 });
		}
		if (found) failures.send(FAILED, index, found, found.failure);
		else batch.pass(SUCCEEDED, index);
		return {};
	});
	if (calls.length === 0) return;
	const isEditor = isEditorRun(batch.context);
	if (isEditor) batch.hint('Results in the editor do not count towards the circuit');

	const outcomes = [...Map.groupBy(calls, ({ ticket }) => ticket.name)].map(([name, group]) =>
		outcomeOf(name, group),
	);
	try {
		const batchIds = calls.map(({ ticket }) => ticket.batch);
		const db = await reconnect(batch.context, batchIds);
		if (isEditor)
			await insertCircuits(
				db,
				outcomes.map(({ name }) => name),
			);
		else await recordOutcomes(db, outcomes);
	} catch (fault) {
		// The calls have been made. Stopping here would keep their results from Confirm.
		batch.warn(`The results were not counted. ${(fault as Error).message}.`);
	}
}
