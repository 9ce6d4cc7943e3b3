import type { Migration } from './migration.ts';

// Items are JSON in text columns, because jsonb refuses NUL and lone surrogates and reorders keys.
export const keysLettersCircuits: Migration = {
	id: 1,
	breaking: false,
	sql: (schema) => `
CREATE TABLE ${schema}.reliability_keys (
	id uuid PRIMARY KEY,
	token uuid,
	fingerprint uuid,
	claimed_at timestamptz NOT NULL DEFAULT now(),
	settled_at timestamptz,
	lease_until timestamptz,
	safe_until timestamptz,
	expires_at timestamptz,
	retention_seconds double precision NOT NULL,
	in_doubt boolean NOT NULL DEFAULT false,
	reported boolean NOT NULL DEFAULT false,
	state text NOT NULL CHECK (state IN ('pending', 'confirmed', 'released', 'uncertain')),
	scope text NOT NULL,
	business_id text,
	origin jsonb NOT NULL,
	payload text,
	files text,
	destination_id text,
	result text,
	CHECK (state <> 'pending' OR (payload IS NOT NULL AND token IS NOT NULL AND lease_until IS NOT NULL))
);
CREATE INDEX ON ${schema}.reliability_keys (lease_until) WHERE state = 'pending';
CREATE INDEX ON ${schema}.reliability_keys (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_keys (scope, claimed_at);

CREATE TABLE ${schema}.reliability_letters (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	subject uuid NOT NULL,
	report uuid NOT NULL,
	key_id uuid,
	lease_token uuid,
	created_at timestamptz NOT NULL DEFAULT now(),
	updated_at timestamptz NOT NULL DEFAULT now(),
	closed_at timestamptz,
	next_try_at timestamptz,
	safe_until timestamptz,
	lease_until timestamptz,
	attempts integer NOT NULL,
	tries integer NOT NULL DEFAULT 0,
	status_code integer,
	guarded boolean NOT NULL DEFAULT false,
	manual boolean NOT NULL,
	queue text NOT NULL,
	scope text,
	status text NOT NULL DEFAULT 'pending'
		CHECK (status IN ('pending', 'in_progress', 'resolved', 'discarded')),
	class text NOT NULL CHECK (class IN ('transient', 'unknown', 'permanent')),
	severity text NOT NULL CHECK (severity IN ('low', 'medium', 'high', 'critical')),
	reason text NOT NULL,
	message text NOT NULL,
	business_id text,
	workflow_id text,
	workflow_name text,
	execution_id text,
	execution_url text,
	node text,
	history jsonb NOT NULL,
	actions jsonb NOT NULL DEFAULT '[]',
	payload text,
	original_payload text,
	files text,
	CHECK ((closed_at IS NULL) = (status IN ('pending', 'in_progress')))
);
CREATE UNIQUE INDEX ON ${schema}.reliability_letters (subject) WHERE closed_at IS NULL;
CREATE INDEX ON ${schema}.reliability_letters (queue, status, id) INCLUDE (created_at, next_try_at);
CREATE INDEX ON ${schema}.reliability_letters (queue, next_try_at, id)
	WHERE status = 'pending' AND next_try_at IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_letters (safe_until)
	WHERE status = 'pending' AND class = 'unknown' AND next_try_at IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_letters (lease_until) WHERE status = 'in_progress';
CREATE INDEX ON ${schema}.reliability_letters (business_id) WHERE business_id IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_letters (execution_id);
CREATE INDEX ON ${schema}.reliability_letters (closed_at) WHERE closed_at IS NOT NULL;

CREATE TABLE ${schema}.reliability_listeners (
	queue text PRIMARY KEY,
	seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE ${schema}.reliability_circuits (
	name text PRIMARY KEY,
	state text NOT NULL DEFAULT 'closed' CHECK (state IN ('closed', 'open', 'half_open', 'forced_open')),
	generation integer NOT NULL DEFAULT 0,
	probes integer NOT NULL DEFAULT 0,
	until timestamptz,
	opened_at timestamptz,
	used_at timestamptz NOT NULL DEFAULT now(),
	last_failure text,
	recent jsonb[] NOT NULL DEFAULT '{}'
);
`,
};
