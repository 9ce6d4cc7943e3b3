import type { Migration } from './migration.ts';

// One row holds all that a limiter knows about one key, so that one statement can decide.
export const limiters: Migration = {
	id: 3,
	breaking: false,
	sql: (schema) => `
CREATE TABLE ${schema}.reliability_limiters (
	id uuid PRIMARY KEY,
	generation bigint GENERATED ALWAYS AS IDENTITY,
	used_at timestamptz NOT NULL DEFAULT now(),
	next_at timestamptz NOT NULL DEFAULT now(),
	paused_until timestamptz,
	delay_ms double precision NOT NULL DEFAULT 0,
	period_seconds double precision,
	capacity integer,
	kind text NOT NULL CHECK (kind IN ('rate', 'concurrency')),
	name text NOT NULL,
	tokens uuid[] NOT NULL DEFAULT '{}',
	leases timestamptz[] NOT NULL DEFAULT '{}',
	CHECK (cardinality(tokens) = cardinality(leases))
);
CREATE INDEX ON ${schema}.reliability_limiters (name);
`,
};
