import type { Migration } from './migration.ts';

// The new columns are nullable or have constant defaults, so Postgres rewrites no rows.
export const replayContext: Migration = {
	id: 6,
	breaking: false,
	sql: (schema) => `
ALTER TABLE ${schema}.reliability_keys
	ADD COLUMN context jsonb,
	ADD COLUMN vendor_key uuid,
	ADD COLUMN discarded boolean NOT NULL DEFAULT false;
ALTER TABLE ${schema}.reliability_letters ADD COLUMN context jsonb;

CREATE TABLE ${schema}.reliability_snapshots (
	id uuid PRIMARY KEY,
	check_at timestamptz NOT NULL DEFAULT now() + interval '15 minutes',
	items text NOT NULL
);
CREATE INDEX ON ${schema}.reliability_snapshots (check_at);

CREATE TABLE ${schema}.reliability_consumers (
	queue text NOT NULL,
	id text NOT NULL,
	seen_at timestamptz NOT NULL DEFAULT now(),
	workflow_id text,
	scopes text[],
	PRIMARY KEY (queue, id)
);
`,
};
