import { intervalMs, limiterOf, type Limiter, type Rate } from '../policy/limiter.ts';
import { columns, type Session } from './session.ts';

// A rate limiter hands out turns, in order of asking; `next_at` is the first that is still free.
// A pause or a late call puts off every turn alike, by adding to `delay_ms`, so the order is kept.
// Instants are milliseconds on the database's clock.

export interface Turn {
	at: number;
	/** How many calls may leave. None if the turn is too far off, in which case it was not taken. */
	count: number;
	/** The row's `delay_ms` and identity when `at` was worked out. */
	delayMs: number;
	generation: string;
}

export interface TurnRequest extends Limiter {
	rate: Rate;
	wanted: number;
	patienceMs: number;
}

const ms = (instant: string) => `(extract(epoch FROM ${instant}) * 1000)::float8`;
const NOW = ms('clock_timestamp()');

const clockOffsets = new WeakMap<Session, number>();

/** The database's time, as well as this process knows it. */
export function databaseNow(db: Session): number {
	return Date.now() + (clockOffsets.get(db) ?? 0);
}

/** Runs a query whose rows tell the time, and corrects the offset as far as they prove it wrong. */
async function timed<Row>(db: Session, text: string, values: unknown[]) {
	const sent = Date.now();
	const rows = await db.query<Row & { id: string; now: number }>(text, values);
	if (rows[0]) {
		const atLeast = Math.max(clockOffsets.get(db) ?? 0, rows[0].now - Date.now() - 1);
		clockOffsets.set(db, Math.min(atLeast, rows[0].now - sent));
	}
	return new Map(rows.map(({ id, now, ...row }) => [id, row]));
}

/** Takes the next turn on each limiter. One whose row a rival has just created is left out: ask again. */
export async function takeTurns(db: Session, requests: TurnRequest[]): Promise<Map<string, Turn>> {
	const table = `${db.schema}.reliability_limiters`;
	return await timed<Turn>(
		db,
		`WITH asked AS (
			SELECT * FROM unnest(
				$1::uuid[], $2::text[], $3::uuid[], $4::int[], $5::float8[], $6::float8[], $7::int[], $8::int[], $9::float8[]
			) a (id, name, keyless, calls, period, step, burst, wanted, patience)
		), locked AS MATERIALIZED (
			SELECT id, next_at, paused_until FROM ${table} WHERE id = ANY($1) ORDER BY id FOR UPDATE
		), seen AS MATERIALIZED (
			SELECT a.*, l.id IS NOT NULL AS known, ${ms('l.next_at')} AS free, ${NOW} AS now,
				${ms(`greatest(l.paused_until, (SELECT paused_until FROM ${table} WHERE id = a.keyless))`)} AS paused
			FROM asked a LEFT JOIN locked l USING (id)
		), planned AS (
			SELECT seen.*, at, count, to_timestamp((greatest(free, at) + count * step) / 1000) AS next
			FROM seen,
				LATERAL (SELECT greatest(free - (burst - 1) * step, now, paused) AS at) turn,
				LATERAL (SELECT CASE WHEN at > now + patience THEN 0
					ELSE least(wanted, greatest(1, floor(burst - greatest(free - at, 0) / step)))::int END AS count) share
		), changed AS (
			UPDATE ${table} l SET next_at = CASE WHEN count > 0 THEN next ELSE next_at END,
				capacity = calls, period_seconds = period, used_at = now()
			FROM planned p WHERE l.id = p.id AND known RETURNING l.id, delay_ms, generation, at, count, now
		), added AS (
			INSERT INTO ${table} (id, kind, name, capacity, period_seconds, next_at)
			SELECT id, 'rate', name, calls, period, next FROM planned WHERE NOT known ORDER BY id
			ON CONFLICT DO NOTHING RETURNING id, delay_ms, generation
		)
		SELECT id, delay_ms AS "delayMs", generation::text, at, count, now FROM changed
		UNION ALL SELECT id, delay_ms, generation::text, at, count, now FROM added JOIN planned USING (id)`,
		columns(
			requests,
			(r) => r.id,
			(r) => r.name,
			(r) => limiterOf('rate', r.name).id,
			(r) => r.rate.calls,
			(r) => r.rate.periodSeconds,
			(r) => intervalMs(r.rate),
			(r) => r.rate.burst,
			(r) => r.wanted,
			(r) => r.patienceMs,
		),
	);
}

type Held = Array<{ id: string; turn: Turn }>;

/** Where turns stand now. One that Reset has cancelled is left out. It only reads. */
export async function reviewTurns(db: Session, held: Held): Promise<Map<string, Turn>> {
	const rows = await timed<{ delayMs: number; generation: string; paused: number | null }>(
		db,
		`SELECT id, delay_ms AS "delayMs", generation::text, ${ms('paused_until')} AS paused, ${NOW} AS now
		FROM ${db.schema}.reliability_limiters WHERE id = ANY($1::uuid[])`,
		[held.map(({ id }) => id)],
	);
	const turns = new Map<string, Turn>();
	for (const { id, turn } of held) {
		const row = rows.get(id);
		if (row?.generation !== turn.generation) continue;
		const at = Math.max(turn.at + row.delayMs - turn.delayMs, row.paused ?? 0);
		turns.set(id, { ...turn, at, delayMs: row.delayMs });
	}
	return turns;
}

/** Puts off the turns after a call that left late. Several reports of one stall count once. */
export async function delayTurns(
	db: Session,
	late: Array<Held[number] & { byMs: number }>,
): Promise<void> {
	await db.query(
		`WITH locked AS (
			SELECT id, g.total FROM unnest($1::uuid[], $2::bigint[], $3::float8[]) g (id, generation, total)
			JOIN ${db.schema}.reliability_limiters l USING (id, generation) ORDER BY id FOR UPDATE OF l
		)
		UPDATE ${db.schema}.reliability_limiters l
		SET delay_ms = total, next_at = next_at + (total - delay_ms) * interval '1 ms'
		FROM locked WHERE l.id = locked.id AND total > delay_ms`,
		columns(
			late,
			(l) => l.id,
			(l) => l.turn.generation,
			(l) => l.turn.delayMs + l.byMs,
		),
	);
}

/** Lets no call leave for a while. A pause without a key holds for every key. None is ever shortened. */
export async function pauseLimiters(
	db: Session,
	pauses: Array<Limiter & { forMs: number }>,
): Promise<void> {
	const added = `greatest(excluded.paused_until - greatest(l.paused_until, now()), interval '0')`;
	await db.query(
		`WITH asked AS (
			SELECT * FROM unnest($1::uuid[], $2::text[], $3::float8[], $4::bool[]) a (id, name, ms, keyless)
		)
		INSERT INTO ${db.schema}.reliability_limiters AS l (id, kind, name, paused_until)
		SELECT id, 'rate', name, now() + max(ms) * interval '1 ms' FROM (
			SELECT id, name, ms FROM asked UNION ALL
			SELECT k.id, name, ms FROM asked JOIN ${db.schema}.reliability_limiters k USING (name)
			WHERE keyless AND kind = 'rate'
		) reached GROUP BY id, name ORDER BY id
		ON CONFLICT (id) DO UPDATE SET paused_until = greatest(l.paused_until, excluded.paused_until),
			next_at = l.next_at + ${added}, delay_ms = l.delay_ms + ${ms(added)}`,
		columns(
			pauses,
			(p) => p.id,
			(p) => p.name,
			(p) => p.forMs,
			(p) => p.id === limiterOf('rate', p.name).id,
		),
	);
}

/** Forgets the pauses and turns of these rate limiters, on every key. Whoever waits takes a new turn. */
export async function resetLimiters(db: Session, names: string[]): Promise<void> {
	await db.query(
		`DELETE FROM ${db.schema}.reliability_limiters WHERE name = ANY($1::text[]) AND kind = 'rate'`,
		[names],
	);
}
