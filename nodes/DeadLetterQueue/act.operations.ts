import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { optionsOf, shownWhen } from '../../lib/n8n/fields.ts';
import { readEditedPayload } from '../../lib/policy/edited-payload.ts';
import type { LetterAction } from '../../lib/policy/letter-action.ts';
import { encodeJson } from '../../lib/policy/payload.ts';
import { Problem } from '../../lib/policy/problem.ts';
import type { Database } from '../../lib/store/database.ts';
import {
	MAX_LETTERS_PER_ACTION,
	actOnLetters,
	lettersFor,
	type ActionRequest,
} from '../../lib/store/letter-actions.ts';
import { lettersById } from '../../lib/store/letters.ts';
import { filterFields, readFilter } from './filter-fields.ts';
import { idField, letterReader } from './letter-id.ts';
import { sendLetter } from './read.operations.ts';

const selectField: INodeProperties = {
	displayName: 'Select',
	name: 'select',
	type: 'options',
	noDataExpression: true,
	default: 'id',
	options: [
		{ name: 'By ID', value: 'id' },
		{ name: 'By Filter', value: 'filter' },
	],
};

const maxField: INodeProperties = {
	displayName: 'Max Letters',
	name: 'maxLetters',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: MAX_LETTERS_PER_ACTION, numberPrecision: 0 },
	default: 50,
	description: 'The oldest letters are taken first. Running again takes the next ones.',
};

const noteField: INodeProperties = {
	displayName: 'Note',
	name: 'note',
	type: 'string',
	default: '',
	placeholder: 'e.g. Checked in the payment dashboard',
	description: 'Kept with the letter, beside who acted and when',
};

const byField: INodeProperties = {
	displayName: 'Done By',
	name: 'by',
	type: 'string',
	default: '',
	description: 'Who is acting. Without this, the workflow and its execution are recorded.',
};

const didNotHappenField: INodeProperties = {
	displayName: 'Unknown Outcomes Did Not Happen',
	name: 'didNotHappen',
	type: 'boolean',
	default: false,
	description:
		'Whether you have checked at the destination that the work was not done. Without this, a letter that may have gone through is replayed only while that is safe.',
};

const outcomeField: INodeProperties = {
	displayName: 'Outcome',
	name: 'outcome',
	type: 'options',
	noDataExpression: true,
	default: 'happened',
	options: [
		{ name: 'It Happened', value: 'happened', description: 'Close the letter and confirm its key' },
		{
			name: 'It Did Not Happen',
			value: 'didNotHappen',
			description: 'End the doubt and keep the letter, so that it may be replayed',
		},
	],
};

const payloadField: INodeProperties = {
	displayName: 'Payload',
	name: 'payload',
	type: 'json',
	required: true,
	default: '',
	description: 'The whole new item. The letter keeps its key, its files and its original payload.',
};

const selection = [
	selectField,
	...shownWhen({ select: ['id'] }, idField),
	...shownWhen({ select: ['filter'] }, ...filterFields, maxField),
];
const signature = [noteField, optionsOf(byField)];

export const replayFields = [...selection, didNotHappenField, ...signature];
export const resolveFields = [outcomeField, ...selection, ...signature];
export const discardFields = [...selection, ...signature];
export const deleteFields = selection;
export const editFields = [idField, payloadField, ...signature];

function readPayload(value: unknown, label: string): string {
	return readEditedPayload(
		typeof value === 'string' ? value : encodeJson(value ?? null, `'${label}'`),
	);
}

type Request = ActionRequest & { index: number; action: LetterAction };

async function readRequests(
	batch: Batch,
	db: Database,
	actionOf: (index: number) => LetterAction,
): Promise<Request[]> {
	const { context, parameters } = batch;
	const common = (index: number) => ({
		action: actionOf(index),
		by:
			parameters.option(byField).text(index) ||
			`${context.getWorkflow().name}, execution ${context.getExecutionId()}`,
		note: parameters.field(noteField).text(index),
	});
	if (parameters.field(selectField).choice() === 'id') {
		const readLetter = letterReader(batch);
		return batch.readLeniently((_, index) => ({
			...common(index),
			...readLetter(index),
			payload:
				actionOf(index) === 'edit'
					? parameters.field(payloadField).parse('payload', index, readPayload)
					: undefined,
		}));
	}
	const queries = await batch.readDistinct((index) => ({
		...common(index),
		filter: readFilter(parameters, index),
		limit: parameters.field(maxField).number(index),
	}));
	const requests: Request[][] = [];
	for (const { filter, limit, ...query } of queries) {
		requests.push(
			(await lettersFor(db, query.action, filter, limit)).map((id) => ({ ...query, id })),
		);
	}
	return requests.flat();
}

async function act(batch: Batch, actionOf: (index: number) => LetterAction): Promise<void> {
	const db = await connect(batch.context);
	for (const [action, requests] of Map.groupBy(
		await readRequests(batch, db, actionOf),
		(request) => request.action,
	)) {
		const verdicts = await actOnLetters(db, action, requests);
		const ids = action === 'delete' ? [] : requests.map(({ id }) => id);
		const byId = await lettersById(db, ids, 'payload');
		for (const [at, { index, id }] of requests.entries()) {
			const letter = byId.get(id);
			if (verdicts[at] instanceof Problem) batch.fail(index, verdicts[at]);
			else if (letter) sendLetter(batch, index, letter);
			else batch.send(0, index, { json: { deleted: true, id } });
		}
	}
}

export const replay = (batch: Batch) =>
	act(batch, (index) =>
		batch.parameters.field(didNotHappenField).boolean(index) ? 'clearAndReplay' : 'replay',
	);
export const resolve = (batch: Batch) =>
	act(batch, () =>
		batch.parameters.field(outcomeField).choice() === 'happened' ? 'resolve' : 'clear',
	);
export const discard = (batch: Batch) => act(batch, () => 'discard');
export const remove = (batch: Batch) => act(batch, () => 'delete');
export const edit = (batch: Batch) => act(batch, () => 'edit');
