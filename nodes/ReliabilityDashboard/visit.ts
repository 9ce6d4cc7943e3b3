import { isUuid } from '../../lib/policy/identifier.ts';
import { readChoice, readName, readNumber } from '../../lib/policy/input.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { storable } from '../../lib/policy/text.ts';
import type { Database } from '../../lib/store/database.ts';
import { getReceipt } from '../../lib/store/receipts.ts';

/** What a signed-in request brings to a page or an action. */
export interface Visit {
	db: Database;
	user: string;
	query: Fields;
}

/** A template's name and data. */
export interface Page {
	view: string;
	title: string;
	/** The entry of the menu that it lies under. */
	section?: string;
	status?: number;
	/** Whether it shows work under way, and so loads itself again. */
	live?: boolean;
	data: object;
}

/** What an action did. `letters` are those whose progress the next page follows. */
export interface Done {
	outcome: string;
	letters?: number[];
}

export type Action = (visit: Visit, form: Fields) => Promise<Done>;

/** A request that ends with a status and an explanation. */
export class Refusal extends Problem {
	readonly status: number;

	constructor(status: number, message: string, advice: string) {
		super(message, advice);
		this.status = status;
	}
}

/** Tells a visitor's mistake from a fault of the database, which is a Problem too. */
export function asInput<T>(read: () => T): T {
	try {
		return read();
	} catch (fault) {
		throw fault instanceof Problem ? new Refusal(400, fault.message, fault.advice) : fault;
	}
}

/** The fields of an address or a form. */
export class Fields extends URLSearchParams {
	/** Undefined when blank, and otherwise trimmed and fit for Postgres. */
	text(name: string, limit = 200): string | undefined {
		return storable((this.get(name) ?? '').trim(), limit) || undefined;
	}

	id(name: string, label: string): number {
		const digits = this.text(name)?.replace(/^#/, '');
		return asInput(() => readNumber(digits, label, { min: 1, whole: true }));
	}

	choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
		const text = this.text(name);
		return text === undefined ? undefined : asInput(() => readChoice(text, name, choices));
	}

	/** The name of a queue, scope or the like, in the one spelling under which it is stored. */
	name(name: string): string | undefined {
		const text = this.text(name);
		return text === undefined ? undefined : asInput(() => readName(text, name));
	}
}

/** A link within the dashboard. It is relative, so it holds behind any proxy or path prefix. */
export function link(page: string, fields: Record<string, string | number | undefined> = {}) {
	const query = new URLSearchParams({ page });
	for (const [name, value] of Object.entries(fields)) {
		if (value !== undefined) query.set(name, String(value));
	}
	return `?${query.toString()}`;
}

export const PAGE_SIZE = 50;

/** The page of a list that `from` asks for, and where its neighbours begin. */
export async function pageOf<Row>(
	query: Fields,
	list: (page: { limit: number; offset: number }) => Promise<Row[]>,
) {
	const offset = query.text('from') ? query.id('from', 'from') - 1 : 0;
	const rows = await list({ limit: PAGE_SIZE + 1, offset });
	return {
		rows: rows.slice(0, PAGE_SIZE),
		previous: offset > 0 && Math.max(offset - PAGE_SIZE, 0) + 1,
		next: rows.length > PAGE_SIZE && offset + PAGE_SIZE + 1,
	};
}

/** The same, of a list that has no offset of its own. */
export function pageOfFirst<Row>(query: Fields, first: (limit: number) => Promise<Row[]>) {
	return pageOf(query, async ({ limit, offset }) => (await first(offset + limit)).slice(offset));
}

/** The page of a newest-first list that `before` asks for, and where the older one begins. */
export async function pageBefore<Row extends { id: number }>(
	query: Fields,
	list: (limit: number, beforeId?: number) => Promise<Row[]>,
) {
	const beforeId = query.text('before') ? query.id('before', 'before') : undefined;
	const found = await list(PAGE_SIZE + 1, beforeId);
	const rows = found.slice(0, PAGE_SIZE);
	return {
		rows,
		paged: beforeId !== undefined,
		older: found.length > PAGE_SIZE && rows.at(-1)!.id,
	};
}

/** The receipt that the address names. */
export async function receiptOf({ db, query }: Visit) {
	const id = query.text('done');
	return isUuid(id) ? await getReceipt(db, id) : undefined;
}
