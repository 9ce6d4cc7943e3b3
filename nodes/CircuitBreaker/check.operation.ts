import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect, handOn } from '../../lib/n8n/connect.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { isEditorRun } from '../../lib/n8n/internals/engine.ts';
import type { Lineage } from '../../lib/n8n/lineage.ts';
import type { Note } from '../../lib/n8n/notes.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { checkCircuits, type Admission, type Demand } from '../../lib/store/circuits.ts';
import {
	circuitField,
	newBatchId,
	readSettings,
	settingFields,
	ticketAt,
	type Ticket,
} from './settings.ts';

const ALLOWED = 0;
const BLOCKED = 1;

const databaseDownField: INodeProperties = {
	displayName: 'When the Database Is Down',
	name: 'whenDatabaseDown',
	type: 'options',
	default: 'block',
	options: [
		{ name: 'Allow Calls', value: 'allow' },
		{ name: 'Block Calls', value: 'block' },
	],
};

export const checkFields = [circuitField, optionsOf(...settingFields, databaseDownField)];

/** The ticket of an item's last pass, if Backoff Wait has sent it round again. */
function retriedTicket(lineage: Lineage, index: number, name: string): Ticket | undefined {
	let retried = false;
	for (const step of lineage.path(lineage.input(index))) {
		retried ||= step.note?.retry !== undefined;
		const ticket = ticketAt(step, name);
		if (ticket) return retried ? ticket : undefined;
	}
	return undefined;
}

async function admissionsFor(
	batch: Batch,
	demands: Demand[],
	batchId: string,
): Promise<Map<string, Admission> | Problem> {
	const db = await connect(batch.context);
	handOn(batch.context, batchId, db);
	// After a stored wait, Check is often the first node that can renew the execution's leases.
	ClaimWatch.get(batch.context, db);
	try {
		return await checkCircuits(db, demands);
	} catch (fault) {
		if (!(fault instanceof Problem && fault.temporary)) throw fault;
		batch.warn(`The circuit's state is not known. ${fault.message}.`);
		return fault;
	}
}

export async function check(batch: Batch): Promise<void> {
	const { parameters } = batch;
	const failures = new Failures(batch);
	const calls = await batch.read((_, index) => ({
		name: parameters.field(circuitField).name(index),
	}));
	const circuits = Map.groupBy(calls, ({ name }) => name);
	const demands = [...circuits].map(([name, group]) => ({
		name,
		wanted: group.length,
		settings: readSettings(parameters, group[0]!.index),
		readOnly: isEditorRun(batch.context),
	}));
	if (demands.length === 0) return;
	const batchId = newBatchId();
	const admissions = await admissionsFor(batch, demands, batchId);
	const down = admissions instanceof Problem ? admissions : undefined;
	const allowAll = down && parameters.option(databaseDownField).choice() === 'allow';

	let anyBlocked = false;
	for (const { name, wanted, settings } of demands) {
		const admission = admissions instanceof Problem ? undefined : admissions.get(name);
		const allowed = allowAll ? wanted : (admission?.allowed ?? 0);
		anyBlocked ||= allowed < wanted;
		const group = circuits.get(name)!;
		const earlier = group
			.slice(0, allowed)
			.map(({ index }) => retriedTicket(failures.lineage, index, name));
		const size = earlier.filter((ticket) => !ticket).length;
		const ticket: Ticket = {
			name,
			generation: admission?.circuit.generation,
			settings,
			batch: batchId,
			size,
			retry: false,
		};
		const notes = new Map<Ticket | undefined, Note>();
		const why = {
			reason: down ? 'circuit_unknown' : 'circuit_open',
			message: down
				? `The circuit "${name}" could not be checked. ${down.message}.`
				: `The circuit "${name}" is open`,
			retryAt: new Date(
				Date.now() + (admission?.waitMs ?? settings.openSeconds * 1000),
			).toISOString(),
		};
		for (const [at, { index }] of group.entries()) {
			if (at >= allowed) {
				failures.block(BLOCKED, index, why);
				continue;
			}
			const note = notes.getOrInsertComputed(earlier[at], (first) => ({
				ticket: first ? { ...ticket, batch: first.batch, size: first.size, retry: true } : ticket,
			}));
			batch.pass(ALLOWED, index, undefined, note);
		}
	}
	failures.checkWired(BLOCKED, 'Blocked', anyBlocked);
}
