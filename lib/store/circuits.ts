import {
	CLOSED,
	admit,
	closed,
	opened,
	resultsToKeep,
	shouldOpen,
	type Circuit,
	type CircuitSettings,
	type Results,
} from '../policy/circuit.ts';
import { columns, type Session } from './session.ts';

// Every execution meets on a circuit's one row. So no lock is held across a round trip: a transition
// is decided outside and written only if the row is still as it was read.

interface Transition {
	name: string;
	from: Circuit;
	to: Circuit;
}

async function transition(db: Session, changes: Transition[]): Promise<Set<string>> {
	if (changes.length === 0) return new Set();
	const rows = await db.query<{ name: string }>(
		`WITH locked AS (
			SELECT name FROM ${db.schema}.reliability_circuits WHERE name = ANY($1) ORDER BY name FOR UPDATE
		)
		UPDATE ${db.schema}.reliability_circuits c
		SET state = t.state, generation = t.generation, probes = t.probes, until = t.until, recent = '{}',
			opened_at = CASE WHEN t.state <> 'closed' THEN coalesce(c.opened_at, now()) END, used_at = now()
		FROM locked JOIN unnest($1::text[], $2::int[], $3::int[], $4::text[], $5::int[], $6::int[], $7::timestamptz[])
			t (name, read_generation, read_probes, state, generation, probes, until) USING (name)
		WHERE c.name = t.name AND c.generation = t.read_generation
			AND (c.probes = t.read_probes OR t.state <> 'half_open')
		RETURNING c.name`,
		columns(
			changes,
			(c) => c.name,
			(c) => c.from.generation,
			(c) => c.from.probes,
			(c) => c.to.state,
			(c) => c.to.generation,
			(c) => c.to.probes,
			(c) => c.to.until,
		),
	);
	return new Set(rows.map(({ name }) => name));
}

export interface Demand {
	name: string;
	wanted: number;
	settings: CircuitSettings;
	/** An editor run is admitted like any other, but takes no probe from production. */
	readOnly?: boolean;
}

/** `waitMs` is the time until the next probe may go, by the database's clock. */
export type Admission = ReturnType<typeof admit> & { waitMs?: number };

/** Decides how many calls may go on each circuit. A closed circuit costs one read. */
export async function checkCircuits(
	db: Session,
	demands: Demand[],
	rounds = 3,
): Promise<Map<string, Admission>> {
	const rows = await db.query<Circuit & { name: string; now: Date }>(
		`SELECT name, state, generation, probes, until, now()
		FROM ${db.schema}.reliability_circuits WHERE name = ANY($1)`,
		[demands.map(({ name }) => name)],
	);
	const stored = new Map(rows.map((row) => [row.name, row]));
	const admissions = new Map<string, Admission>();
	const changes: Transition[] = [];
	for (const { name, wanted, settings, readOnly } of demands) {
		const row = stored.get(name);
		const admission = row
			? admit(row, wanted, settings, row.now)
			: { allowed: wanted, circuit: CLOSED };
		const { until } = admission.circuit;
		admissions.set(name, { ...admission, waitMs: row && until ? +until - +row.now : undefined });
		if (row && !readOnly && admission.circuit !== row)
			changes.push({ name, from: row, to: admission.circuit });
	}

	const won = await transition(db, changes);
	const lost = new Set(changes.map(({ name }) => name)).difference(won);
	for (const name of lost) admissions.get(name)!.allowed = 0;
	if (lost.size === 0 || rounds === 1) return admissions;
	const again = await checkCircuits(
		db,
		demands.filter(({ name }) => lost.has(name)),
		rounds - 1,
	);
	return new Map([...admissions, ...again]);
}

export interface Outcome {
	name: string;
	/** Absent for calls that passed no Check; they count in whatever generation is current. */
	generation?: number;
	settings: CircuitSettings;
	results: Array<Omit<Results, 'at'>>;
	lastFailure?: string;
}

/** Counts results, at most one outcome per circuit, and opens or closes the circuits they decide. */
export async function recordOutcomes(db: Session, outcomes: Outcome[]): Promise<void> {
	const keep = outcomes.reduce((most, { settings }) => Math.max(most, resultsToKeep(settings)), 0);
	// The inserted row only carries the generation to compare with; a new circuit has no other.
	const rows = await db.query<Circuit & { name: string; recent: Results[] | null; now: Date }>(
		`INSERT INTO ${db.schema}.reliability_circuits AS c (name, generation, last_failure, recent)
		SELECT name, coalesce(generation, (
			SELECT generation FROM ${db.schema}.reliability_circuits WHERE name = given.name
		), 0), failure, ARRAY(
			SELECT part || jsonb_build_object('at', round(extract(epoch FROM now()) * 1000))
			FROM jsonb_array_elements(results) part
		)
		FROM unnest($1::text[], $2::int[], $3::text[], $4::jsonb[]) given (name, generation, failure, results)
		ORDER BY name
		ON CONFLICT (name) DO UPDATE
		SET recent = (c.recent || excluded.recent)[cardinality(c.recent || excluded.recent) - $5 + 1:],
			last_failure = coalesce(excluded.last_failure, c.last_failure), used_at = now()
		WHERE c.state IN ('closed', 'half_open') AND c.generation = excluded.generation
		RETURNING name, state, generation, probes, until, now(), CASE WHEN $6 THEN recent END AS recent`,
		[
			...columns(
				outcomes,
				(o) => o.name,
				(o) => o.generation,
				(o) => o.lastFailure,
				(o) => JSON.stringify(o.results),
			),
			keep,
			outcomes.some(({ lastFailure }) => lastFailure !== undefined),
		],
	);
	const byName = new Map(outcomes.map((outcome) => [outcome.name, outcome]));
	const changes = rows.flatMap(({ name, recent, now, ...from }): Transition[] => {
		const { settings, lastFailure } = byName.get(name)!;
		const probing = from.state === 'half_open';
		if (lastFailure === undefined) return probing ? [{ name, from, to: closed(from) }] : [];
		const opens = probing || shouldOpen(recent ?? [], settings, now.getTime());
		return opens ? [{ name, from, to: opened(from, settings, now) }] : [];
	});
	await transition(db, changes);
}

export interface CircuitStatus {
	name: string;
	state: Circuit['state'];
	openedAt: Date | null;
	/** When the next probe may go. */
	retryAt: Date | null;
	lastFailure: string | null;
	recent: Results[];
}

const STATUS = `name, state, opened_at AS "openedAt", until AS "retryAt", last_failure AS "lastFailure", recent`;

/** A circuit that was never used is closed. */
export async function circuitStatus(db: Session, names: string[]): Promise<CircuitStatus[]> {
	return await db.query(
		`SELECT ${STATUS} FROM (
			SELECT name, coalesce(state, 'closed') AS state, opened_at, until, last_failure,
				coalesce(recent, '{}') AS recent
			FROM unnest($1::text[]) name LEFT JOIN ${db.schema}.reliability_circuits USING (name)
		) circuit`,
		[names],
	);
}

/** Circuits that are not closed come first. */
export async function listCircuits(db: Session, limit: number): Promise<CircuitStatus[]> {
	return await db.query(
		`SELECT ${STATUS} FROM ${db.schema}.reliability_circuits ORDER BY state = 'closed', name LIMIT $1`,
		[limit],
	);
}

/** A forced circuit lets no probe through, and stays open until it is closed here. */
export async function setCircuits(
	db: Session,
	names: string[],
	state: 'closed' | 'forced_open',
): Promise<CircuitStatus[]> {
	return await db.query(
		`INSERT INTO ${db.schema}.reliability_circuits AS c (name, state, generation, opened_at)
		SELECT DISTINCT name, $2, 1, CASE WHEN $2 <> 'closed' THEN now() END FROM unnest($1::text[]) name ORDER BY 1
		ON CONFLICT (name) DO UPDATE
		SET state = $2, generation = c.generation + 1, probes = 0, until = NULL, recent = '{}', used_at = now(),
			opened_at = CASE WHEN $2 <> 'closed' THEN coalesce(c.opened_at, now()) END
		RETURNING ${STATUS}`,
		[names, state],
	);
}

/** Creates the circuits that do not exist yet, closed, so that their names are listed. */
export async function insertCircuits(db: Session, names: string[]): Promise<void> {
	await db.query(
		`INSERT INTO ${db.schema}.reliability_circuits (name) SELECT unnest($1::text[]) ORDER BY 1 ON CONFLICT DO NOTHING`,
		[names],
	);
}
