/** Where SQL runs: the pool, or one transaction. */
export interface Session {
	/** The schema's name, quoted for SQL. */
	readonly schema: string;
	query<Row>(text: string, values?: unknown[]): Promise<Row[]>;
}

/** Turns rows into one array per column, for `unnest`. */
export function columns<T>(rows: readonly T[], ...readers: Array<(row: T) => unknown>) {
	return readers.map((read) => rows.map((row) => read(row) ?? null));
}

/**
 * A column of JSON texts as one value, which `linesSql` splits again. JSON has no line ends of its own,
 * and as an array its every quote would be escaped, which takes half as long as storing it.
 */
export function lines<T>(rows: readonly T[], read: (row: T) => string | null | undefined): string {
	return rows.map(read).join('\n');
}

export const linesSql = (value: string) => `string_to_array(${value}, chr(10), '')`;

/** Below Postgres's default `work_mem` of 4 MB, past which it would put the rows in a temporary file. */
const STATEMENT_CHARACTERS = 3_000_000;

/** Splits rows so that no statement outgrows what Node.js and Postgres handle promptly. */
export function bySize<T>(rows: readonly T[], sizeOf: (row: T) => number): T[][] {
	const parts: T[][] = [];
	let size = Infinity;
	for (const row of rows) {
		const rowSize = sizeOf(row) + 200;
		size += rowSize;
		if (size > STATEMENT_CHARACTERS) {
			parts.push([]);
			size = rowSize;
		}
		parts.at(-1)!.push(row);
	}
	return parts;
}

/** SQL for the size of a key's or a letter's item, which Postgres knows without reading it. */
export const ITEM_BYTES = 'octet_length(payload) + coalesce(octet_length(files), 0)';
