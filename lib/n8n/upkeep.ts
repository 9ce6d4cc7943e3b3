import type { Logger } from 'n8n-workflow';
import type { Database } from '../store/database.ts';
import { PRUNING, RECOVERY, WATCH_PRUNING, runChores, type Chore } from '../store/upkeep.ts';

/** Starts chores in the background, unless this process did so within `seconds`. */
export function whenDue(
	db: Database,
	logger: Logger,
	name: string,
	seconds: number,
	chores: Chore[],
): void {
	if (!db.isDue(name, seconds)) return;
	runChores(db, chores).catch((error: Error) =>
		logger.warn(`Reliability ${name} is put off: ${error.message}`),
	);
}

/** Nodes and triggers call this as they work, so that users need no sweeper or clean-up workflow. */
export function keepUp(db: Database, logger: Logger): void {
	const error = db.takeBackgroundError();
	if (error)
		logger.warn(
			`Reliability could not finish upgrading its indexes: ${error.message}. ${error.advice}`,
		);
	whenDue(db, logger, 'recovery', 10, RECOVERY);
	whenDue(db, logger, 'pruning', 60, PRUNING);
}

/** Prunes old log records, failures and incidents in the background. */
export function pruneWatching(db: Database, logger: Logger): void {
	whenDue(db, logger, 'log pruning', 60, WATCH_PRUNING);
}
