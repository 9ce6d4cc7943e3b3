import snakeCase from 'lodash/snakeCase';
import { afterResuming, type Clock, type Job, type JobStatus } from '../policy/job.ts';
import { deadlinesAfter } from '../policy/schedule.ts';
import type { Database } from './database.ts';
import type { Session } from './session.ts';

const FIELDS =
	`heardAt beatAt startedAt dueAt lateAt finishBy faultedAt pausedAt count minCount seconds
	maxSeconds openRuns draft fault message startedIn endedIn pausedBy expectation declared origin`
		.split(/\s+/)
		.map((field) => ({ field: field as keyof Job, column: snakeCase(field) }));
const COLUMNS = FIELDS.map(({ column }) => column).join();
const JOB = `name, ${FIELDS.map(({ field, column }) => `${column} AS "${field}"`).join()}`;

// A run that started in time has until its own deadline, however late that makes its beat.
const LATE = `late_at <= now() AND (finish_by IS NULL OR started_at > late_at)`;

/** SQL for the status of a row of the jobs table. */
export const JOB_STATUS = `CASE
	WHEN paused_at IS NOT NULL THEN 'paused'
	WHEN draft THEN 'draft'
	WHEN fault IS NOT NULL THEN fault
	WHEN finish_by <= now() THEN 'unfinished'
	WHEN ${LATE} THEN CASE WHEN heard_at IS NULL THEN 'never_heard' ELSE 'late' END
	WHEN finish_by IS NOT NULL THEN 'running'
	WHEN beat_at IS NULL THEN 'waiting'
	ELSE 'ok' END`;

/** SQL for whether a job has a problem. Its first line is the one that the index serves. */
export const JOB_DOWN = `paused_at IS NULL AND NOT draft AND least(faulted_at, finish_by, late_at) <= now()
	AND (fault IS NOT NULL OR finish_by <= now() OR ${LATE})`;

export interface JobState extends Job {
	status: JobStatus;
	/** Whether the status is a problem. */
	down: boolean;
}

const STATE = `${JOB}, ${JOB_STATUS} AS status, (${JOB_DOWN}) IS TRUE AS down`;

/** Applies a pure transition to each job under its row lock. With `create`, unknown jobs are added. */
export async function changeJobs(
	db: Database,
	names: string[],
	change: (job: Job, clock: Clock) => Job,
	create = true,
): Promise<void> {
	const table = `${db.schema}.reliability_jobs`;
	await db.transaction(async (tx) => {
		const rows = await tx.query<Job & { now: Date }>(
			create
				? `INSERT INTO ${table} (name) SELECT DISTINCT unnest($1::text[]) ORDER BY 1
					ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING ${JOB}, clock_timestamp() AS now`
				: `SELECT ${JOB}, now() FROM ${table} WHERE name = ANY($1) ORDER BY name FOR UPDATE`,
			[names],
		);
		const now = rows.at(-1)?.now;
		if (!now) return;
		const clock = { now, deadline: deadlinesAfter(now) };
		const changed = rows.flatMap((before) => {
			const job = change(before, clock);
			const values = FIELDS.map(({ field, column }) => [column, job[field]] as const);
			return job === before ? [] : { name: job.name, ...Object.fromEntries(values) };
		});
		await tx.query(
			`UPDATE ${table} j SET (${COLUMNS}) = (${FIELDS.map(({ column }) => `c.${column}`).join()})
			FROM json_populate_recordset(NULL::${table}, $1) c WHERE j.name = c.name`,
			[JSON.stringify(changed)],
		);
	});
}

export interface JobQuery {
	names?: string[];
	/** A part of the name. */
	search?: string;
	limit: number;
	offset?: number;
}

/** Jobs that are down come first, then by name. */
export async function listJobs(db: Session, query: JobQuery): Promise<JobState[]> {
	return await db.query(
		`SELECT ${STATE} FROM ${db.schema}.reliability_jobs
		WHERE ($1::text[] IS NULL OR name = ANY($1)) AND ($2::text IS NULL OR strpos(name, lower($2)) > 0)
		ORDER BY down DESC, name LIMIT $3 OFFSET $4`,
		[query.names, query.search, query.limit, query.offset ?? 0],
	);
}

/** How many jobs have each status. */
export async function countJobs(
	db: Session,
): Promise<Array<{ status: JobStatus; down: boolean; count: number }>> {
	return await db.query(
		`SELECT ${JOB_STATUS} AS status, (${JOB_DOWN}) IS TRUE AS down, count(*)::int
		FROM ${db.schema}.reliability_jobs GROUP BY 1, 2 ORDER BY 1`,
	);
}

/** A paused job raises no alert, and stays paused when it beats. Unknown names are ignored. */
export async function pauseJobs(db: Database, names: string[], by: string): Promise<void> {
	const pause = (job: Job, { now }: Clock) =>
		job.pausedAt ? job : { ...job, pausedAt: now, pausedBy: by };
	await changeJobs(db, names, pause, false);
}

/** A resumed job is next due one period from now. */
export async function resumeJobs(db: Database, names: string[]): Promise<void> {
	await changeJobs(db, names, afterResuming, false);
}

/** Forgets jobs until they are heard or declared again. Returns the names that existed. */
export async function deleteJobs(db: Session, names: string[]): Promise<string[]> {
	const rows = await db.query<{ name: string }>(
		`DELETE FROM ${db.schema}.reliability_jobs WHERE name = ANY($1) RETURNING name`,
		[names],
	);
	return rows.map(({ name }) => name);
}
