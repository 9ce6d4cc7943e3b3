import type { INodeProperties } from 'n8n-workflow';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { optionsOf } from '../../lib/n8n/fields.ts';
import { limitFields, readLimit } from '../../lib/n8n/list-fields.ts';
import { plain } from '../../lib/n8n/plain.ts';
import { restoreFiles } from '../../lib/n8n/stored-item.ts';
import { missingLetter } from '../../lib/policy/letter-action.ts';
import {
	lettersById,
	pagesOfLetters,
	queueStatistics,
	type Letter,
} from '../../lib/store/letters.ts';
import { RECOVERY, runChores } from '../../lib/store/upkeep.ts';
import { filterFields, queueField, readFilter, readQueue } from './filter-fields.ts';
import { idField, letterReader } from './letter-id.ts';

const filesField: INodeProperties = {
	displayName: 'Include Binary Data',
	name: 'includeBinary',
	type: 'boolean',
	default: false,
	description: 'Whether to attach the files of each letter',
};

const newestField: INodeProperties = {
	displayName: 'Newest First',
	name: 'newestFirst',
	type: 'boolean',
	default: false,
	description: 'Whether to list the newest letters first instead of the oldest',
};

export const getFields = [idField];
export const getAllFields = [...limitFields, ...filterFields, optionsOf(filesField, newestField)];
export const statisticsFields = [queueField];

/** A crashed claim is a letter by the time anyone looks, even if nothing else has run since. */
async function recovered(batch: Batch) {
	const db = await connect(batch.context);
	await runChores(db, RECOVERY);
	return db;
}

export function sendLetter(batch: Batch, index: number, { files, ...letter }: Letter): void {
	batch.send(0, index, { json: plain(letter), binary: restoreFiles(files) });
}

export async function get(batch: Batch): Promise<void> {
	const readLetter = letterReader(batch);
	const wanted = await batch.read((_, index) => readLetter(index));
	const ids = wanted.map(({ id }) => id);
	const byId = await lettersById(await connect(batch.context), ids, 'all');
	for (const { index, id } of wanted) {
		const letter = byId.get(id);
		if (letter) sendLetter(batch, index, letter);
		else batch.fail(index, missingLetter(id));
	}
}

export async function getAll(batch: Batch): Promise<void> {
	const { parameters } = batch;
	const queries = await batch.readDistinct((index) => ({
		filter: readFilter(parameters, index),
		limit: readLimit(parameters, index),
		newestFirst: parameters.option(newestField).boolean(index),
		content: parameters.option(filesField).boolean(index) ? ('all' as const) : ('payload' as const),
	}));
	const db = await recovered(batch);
	for (const { index, filter, ...page } of queries) {
		for await (const letters of pagesOfLetters(db, filter, page)) {
			for (const letter of letters) sendLetter(batch, index, letter);
		}
	}
}

export async function statistics(batch: Batch): Promise<void> {
	const queries = await batch.readDistinct((index) => ({
		queue: readQueue(batch.parameters, index),
	}));
	const db = await recovered(batch);
	for (const { index, queue } of queries) {
		for (const json of await queueStatistics(db, queue)) batch.send(0, index, { json });
	}
}
