import type { Migration } from './migration.ts';

export const dashboard: Migration = {
	id: 4,
	breaking: false,
	sql: (schema) => `
CREATE TABLE ${schema}.reliability_receipts (
	id uuid PRIMARY KEY,
	at timestamptz NOT NULL DEFAULT now(),
	refused boolean NOT NULL DEFAULT false,
	actor text NOT NULL,
	action text NOT NULL,
	outcome text,
	letters bigint[]
);
CREATE INDEX ON ${schema}.reliability_receipts (at);
`,
};
