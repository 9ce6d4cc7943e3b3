import chunk from 'lodash/chunk';
import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { choicesOf, optionsOf } from '../../lib/n8n/fields.ts';
import { limitFields, readLimit } from '../../lib/n8n/list-fields.ts';
import { plain } from '../../lib/n8n/plain.ts';
import type { KeyState } from '../../lib/policy/claim.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { deleteKeys, getKeys, listKeys } from '../../lib/store/keys.ts';
import { keyReader, scopeField } from './key-fields.ts';

const stateField: INodeProperties = {
	displayName: 'State',
	name: 'state',
	type: 'options',
	default: 'confirmed',
	options: choicesOf(['confirmed', 'pending', 'released', 'uncertain']),
};

export const getAllFields = [scopeField, ...limitFields, optionsOf(stateField)];

function readKeys(batch: Batch) {
	const readKey = keyReader(batch);
	return batch.read((_, index) => readKey(index));
}

export async function deriveKey(batch: Batch): Promise<void> {
	for (const { index, id, scope } of await readKeys(batch))
		batch.pass(0, index, { idempotency: { key: id, scope } });
}

/** In parts, a large batch holds fewer rows at once, and n8n gets a turn between them. */
const KEYS_AT_ONCE = 2500;

export async function get(batch: Batch): Promise<void> {
	const keys = await readKeys(batch);
	const db = await connect(batch.context);
	for (const part of chunk(keys, KEYS_AT_ONCE)) {
		const records = await getKeys(
			db,
			part.map(({ id }) => id),
		);
		for (const { index, id, scope } of part) {
			const record = records.get(id);
			batch.pass(0, index, {
				idempotency: plain({ key: id, scope, found: record !== undefined, ...record }),
			});
		}
	}
}

export async function getAll(batch: Batch): Promise<void> {
	const { parameters } = batch;
	const state = parameters.option(stateField);
	const queries = await batch.readDistinct((index) => ({
		scope: parameters.field(scopeField).name(index),
		state: state.isSet ? state.choice<KeyState>(index) : undefined,
		limit: readLimit(parameters, index),
	}));
	const db = await connect(batch.context);
	for (const query of queries) {
		for (const record of await listKeys(db, query.scope, query.state, query.limit))
			batch.send(0, query.index, { json: plain(record) });
	}
}

const KEPT = {
	pending: [
		'The key was not deleted, because its work is under way',
		'Confirm or release it first',
	],
	lettered: [
		'The key was not deleted, because it has an open dead letter',
		'Resolve or discard the letter first',
	],
} as const;

export async function remove(batch: Batch): Promise<void> {
	const keys = await readKeys(batch);
	const outcomes = await deleteKeys(
		await connect(batch.context),
		keys.map(({ id }) => id),
	);
	for (const [at, { index, id, scope }] of keys.entries()) {
		const outcome = outcomes[at]!;
		if (outcome === 'pending' || outcome === 'lettered')
			batch.fail(index, new Problem(KEPT[outcome][0], KEPT[outcome][1]));
		else batch.send(0, index, { json: { deleted: outcome === 'deleted', key: id, scope } });
	}
}
