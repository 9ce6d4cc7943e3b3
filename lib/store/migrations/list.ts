import type { Migration } from './migration.ts';
import { keysLettersCircuits } from './001-keys-letters-circuits.ts';
import { watching } from './002-watching.ts';
import { limiters } from './003-limiters.ts';
import { dashboard } from './004-dashboard.ts';
import { unsettledKeys } from './005-unsettled-keys.ts';
import { replayContext } from './006-replay-context.ts';
import { backgroundIndexes } from './007-background-indexes.ts';

/** Append only. The schema that a released migration leads to never changes. */
export const MIGRATIONS: Migration[] = [
	keysLettersCircuits,
	watching,
	limiters,
	dashboard,
	unsettledKeys,
	replayContext,
	backgroundIndexes,
];
