import type { Database } from './database.ts';
import { pruneKeys, pruneRows } from './prune.ts';
import { recoverExpiredClaims } from './recovery.ts';
import { parkUnsafeLetters, recoverExpiredReplays } from './replays.ts';
import { pruneSnapshots } from './snapshots.ts';

/** One bounded step of housekeeping. It returns how many rows it handled. */
export type Chore = (db: Database, limit: number) => Promise<number>;

const STEP_ROWS = 2000;
const MAX_STEPS = 1000;

/** Repeats each chore while its steps come back full. */
export async function runChores(db: Database, chores: Chore[]): Promise<void> {
	for (const chore of chores) {
		for (let step = 0; step < MAX_STEPS && (await chore(db, STEP_ROWS)) === STEP_ROWS; step++);
	}
}

/** What a crash leaves behind. Claims come first, because a pending key holds its letter. */
export const RECOVERY: Chore[] = [recoverExpiredClaims, recoverExpiredReplays, parkUnsafeLetters];

/** A chore for each table, which deletes the rows that meet its condition. */
const pruning = (conditions: Record<string, string>): Chore[] =>
	Object.entries(conditions).map(
		([table, condition]) =>
			(db, limit) =>
				pruneRows(db, table, condition, limit),
	);

const OLD = `<= now() - interval '30 days'`;

export const PRUNING: Chore[] = [
	pruneKeys,
	pruneSnapshots,
	...pruning({
		reliability_letters: `closed_at ${OLD}`,
		reliability_consumers: `seen_at ${OLD}`,
		reliability_circuits: `state = 'closed' AND used_at ${OLD}`,
	}),
];

export const WATCH_PRUNING = pruning({
	reliability_log: 'expires_at <= now()',
	reliability_failures: `at ${OLD}`,
	reliability_failure_hours: `hour <= now() - interval '8 days'`,
	reliability_error_groups: `last_at ${OLD}`,
	reliability_incidents: `closed_at ${OLD}`,
	reliability_watchdogs: `seen_at ${OLD}`,
	reliability_jobs: `draft AND heard_at ${OLD}`,
});
