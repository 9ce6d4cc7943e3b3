import { Agenda } from '../../lib/n8n/agenda.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { Lineage, type Step } from '../../lib/n8n/lineage.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import { Holdings, lostMessage, slotAt, type Slot } from './holdings.ts';

const namedField = nameField('limiters', {
	displayName: 'Limiter',
	name: 'limiter',
	placeholder: 'Found through Acquire',
	description:
		'Needed only when the item holds slots of several limiters. The latest is the default.',
});

export const releaseFields = [namedField];

export async function release(batch: Batch): Promise<void> {
	const { context } = batch;
	const lineage = Lineage.of(context);
	const named = batch.parameters.field(namedField);
	const found = new Map<string, Slot>();
	const entries = await batch.readLeniently((_, index) => {
		const name = named.isSet ? named.name(index) : undefined;
		const passed = new Set<string>();
		// Every match counts as the same one, so that all lines behind an Aggregate are walked.
		const visit = (step: Step) => {
			for (const node of (step.note?.released as string[] | undefined) ?? []) passed.add(node);
			const slot = slotAt(step);
			if (!slot || passed.has(slot.node) || (name ?? slot.name) !== slot.name) return undefined;
			found.set(slot.token, slot);
			return true as const;
		};
		const slots = lineage.nearest(lineage.input(index), visit, Boolean, `slot ${name ?? ''}`);
		return { traced: slots.length > 0 };
	});
	const note = { released: [...new Set(found.values().map(({ node }) => node))] };
	for (const { index } of entries) batch.pass(0, index, undefined, note);
	if (entries.some(({ traced }) => !traced)) {
		batch.warn(
			'An item could not be followed back to an Acquire. If it holds a slot, that is freed when the execution ends.',
		);
	}

	const holdings = new Holdings(context);
	const agenda = new Agenda(context);
	// Other holders of a shared slot may still be on their way along another branch.
	const busy = note.released.filter((node) => agenda.runsAfter(node).length > 0);
	const slots = [...found.values()].filter(
		(slot) => holdings.has(slot) && !(slot.shared && busy.includes(slot.node)),
	);
	try {
		const [lost] = await holdings.free(await connect(context), slots);
		if (lost) batch.warn(lostMessage(lost));
	} catch (fault) {
		// The work is done. Stopping here would keep its results from Confirm.
		batch.warn(`The slots are freed when their lease ends. ${(fault as Error).message}.`);
	}
}
