interface Numbered {
	id: number;
	/** Whether releases that do not know this migration must stop using the tables. */
	breaking: boolean;
}

/** Runs in a transaction before the first query. It must not read or rewrite the rows of a large table. */
export interface SchemaMigration extends Numbered {
	sql(schema: string): string;
}

/** Runs while the nodes work, and blocks none of their writes. They must work without it. */
export interface BackgroundMigration extends Numbered {
	indexes: Array<{ name: string; table: string; definition: string }>;
	/** An UPDATE of at most `limit` rows, which is repeated until it changes none. */
	backfill(schema: string, limit: number | 'ALL'): string;
}

export type Migration = SchemaMigration | BackgroundMigration;
