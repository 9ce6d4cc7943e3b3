import type { Migration } from './migration.ts';

export const watching: Migration = {
	id: 2,
	breaking: false,
	sql: (schema) => `
CREATE TABLE ${schema}.reliability_settings (
	name text PRIMARY KEY,
	value text NOT NULL
);

CREATE TABLE ${schema}.reliability_jobs (
	name text PRIMARY KEY,
	heard_at timestamptz,
	beat_at timestamptz,
	started_at timestamptz,
	due_at timestamptz,
	late_at timestamptz,
	finish_by timestamptz,
	faulted_at timestamptz,
	paused_at timestamptz,
	count double precision,
	min_count double precision,
	seconds double precision,
	max_seconds double precision,
	open_runs integer NOT NULL DEFAULT 0,
	draft boolean NOT NULL DEFAULT false,
	fault text CHECK (fault IN ('failed', 'too_few', 'too_slow')),
	message text,
	started_in text,
	ended_in text,
	paused_by text,
	expectation jsonb,
	declared jsonb,
	origin jsonb,
	CHECK ((fault IS NULL) = (faulted_at IS NULL))
);
CREATE INDEX ON ${schema}.reliability_jobs (least(faulted_at, finish_by, late_at))
	WHERE paused_at IS NULL AND NOT draft;

CREATE TABLE ${schema}.reliability_error_groups (
	id uuid PRIMARY KEY,
	first_at timestamptz NOT NULL DEFAULT now(),
	last_at timestamptz NOT NULL DEFAULT now(),
	burst_at timestamptz NOT NULL DEFAULT now(),
	quiet_at timestamptz NOT NULL DEFAULT now(),
	resend_at timestamptz,
	total bigint NOT NULL DEFAULT 0,
	burst bigint NOT NULL DEFAULT 0,
	held bigint NOT NULL DEFAULT 0,
	notice uuid,
	notified_severity text,
	latest jsonb NOT NULL
);
CREATE INDEX ON ${schema}.reliability_error_groups (quiet_at);
CREATE INDEX ON ${schema}.reliability_error_groups (last_at);
CREATE INDEX ON ${schema}.reliability_error_groups (resend_at) WHERE resend_at IS NOT NULL;

CREATE TABLE ${schema}.reliability_failures (
	id uuid PRIMARY KEY,
	group_id uuid NOT NULL,
	at timestamptz NOT NULL DEFAULT now(),
	report jsonb NOT NULL
);
CREATE INDEX ON ${schema}.reliability_failures (at);
CREATE INDEX ON ${schema}.reliability_failures (group_id, at);

CREATE TABLE ${schema}.reliability_failure_hours (
	hour timestamptz NOT NULL,
	group_id uuid NOT NULL,
	count bigint NOT NULL,
	PRIMARY KEY (hour, group_id)
);

CREATE TABLE ${schema}.reliability_incidents (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	opened_at timestamptz NOT NULL DEFAULT now(),
	closed_at timestamptz,
	notified_at timestamptz,
	notice_at timestamptz DEFAULT now(),
	muted_until timestamptz,
	lease_token uuid,
	notices integer NOT NULL DEFAULT 0,
	failed_deliveries integer NOT NULL DEFAULT 0,
	recovers boolean NOT NULL DEFAULT true,
	kind text NOT NULL,
	subject text NOT NULL,
	problem text NOT NULL,
	muted_by text,
	facts jsonb NOT NULL
);
CREATE UNIQUE INDEX ON ${schema}.reliability_incidents (kind, subject) WHERE closed_at IS NULL;
CREATE UNIQUE INDEX ON ${schema}.reliability_incidents (subject) WHERE kind = 'digest';
CREATE INDEX ON ${schema}.reliability_incidents (notice_at) WHERE notice_at IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_incidents (closed_at) WHERE closed_at IS NOT NULL;

CREATE TABLE ${schema}.reliability_watchdogs (
	id text PRIMARY KEY,
	seen_at timestamptz NOT NULL DEFAULT now(),
	digested_at timestamptz NOT NULL DEFAULT now(),
	limits jsonb NOT NULL DEFAULT '{}'
);

CREATE TABLE ${schema}.reliability_log (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	at timestamptz NOT NULL DEFAULT now(),
	expires_at timestamptz NOT NULL,
	level text NOT NULL,
	event text NOT NULL,
	business_id text,
	workflow_id text,
	execution_id text,
	record json NOT NULL
);
CREATE INDEX ON ${schema}.reliability_log (business_id, id) WHERE business_id IS NOT NULL;
CREATE INDEX ON ${schema}.reliability_log (execution_id);
CREATE INDEX ON ${schema}.reliability_log (event, id);
CREATE INDEX ON ${schema}.reliability_log (expires_at);
`,
};
