import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { stringify } from 'csv-stringify/sync';
import { pagesOfLetters, type Letter } from '../../lib/store/letters.ts';
import { readSelection } from './selection.ts';
import type { Visit } from './visit.ts';

const COLUMNS: Array<keyof Letter> = [
	...(['id', 'queue', 'businessId', 'status', 'class', 'severity', 'reason', 'message'] as const),
	...(['statusCode', 'attempts', 'createdAt', 'nextTryAt', 'closedAt', 'workflowName'] as const),
	...(['node', 'executionUrl', 'payload'] as const),
];

const FORMATS = {
	csv: {
		type: 'text/csv; charset=utf-8',
		// The mark tells Excel that this is UTF-8.
		start: stringify([COLUMNS], { bom: true }),
		between: '',
		end: '',
		// Quotes also hold where a spreadsheet splits at semicolons.
		write: (letters: Letter[]) =>
			stringify(letters, {
				columns: COLUMNS,
				escape_formulas: true,
				quoted_string: true,
				cast: { date: (date) => date.toISOString() },
			}),
	},
	json: {
		type: 'application/json',
		start: '[\n',
		between: ',\n',
		end: '\n]\n',
		write: (letters: Letter[]) =>
			letters.map(({ files, ...letter }) => JSON.stringify(letter)).join(',\n'),
	},
};

/** Streams one letter, or all that the list's filter shows. */
export async function exportLetters({ db, query }: Visit, response: ServerResponse): Promise<void> {
	const name = query.choice('format', ['csv', 'json'] as const) ?? 'csv';
	const format = FORMATS[name];
	const id = query.has('id') ? query.id('id', 'Letter') : undefined;
	const filter = id ? { ids: [id] } : readSelection(query).filter;
	const batches = pagesOfLetters(db, filter, { limit: Infinity, content: 'payload' });
	// Read before the headers go, so that a database that is down gives an error page.
	const first = await batches.next();
	response.writeHead(200, {
		'Content-Type': format.type,
		'Content-Disposition': `attachment; filename="${id ? `letter-${id}` : 'letters'}.${name}"`,
	});
	await pipeline(async function* () {
		yield format.start + format.write(first.value ?? []);
		for await (const letters of batches) yield format.between + format.write(letters);
		yield format.end;
	}, response);
}
