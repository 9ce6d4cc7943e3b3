/** What the stock workflows keep: the same facts as the package, with only the indexes they use. */
export const STOCK_SCHEMA = `
	CREATE TABLE claims (
		key text PRIMARY KEY,
		state text NOT NULL DEFAULT 'pending',
		item jsonb,
		result text,
		attempts integer NOT NULL DEFAULT 0,
		touched_at timestamptz NOT NULL DEFAULT now()
	);
	CREATE TABLE seen (key text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());
	CREATE TABLE letters (
		id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		key text NOT NULL UNIQUE,
		state text NOT NULL DEFAULT 'due',
		item jsonb NOT NULL,
		message text,
		execution text,
		at timestamptz NOT NULL DEFAULT now()
	);
	CREATE INDEX ON letters (id) WHERE state = 'due';
	CREATE TABLE events (
		id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		level text NOT NULL,
		event text NOT NULL,
		business_id text,
		execution text,
		data jsonb,
		at timestamptz NOT NULL DEFAULT now()
	);
	CREATE INDEX ON events (business_id);
	CREATE TABLE breaker (failures integer NOT NULL, closed_from timestamptz NOT NULL);
	INSERT INTO breaker VALUES (0, now());`;
