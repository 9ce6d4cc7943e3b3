import type { Migration } from './migration.ts';

// Its one index is now built by migration 7. The number stays in the ledger, where older releases look for it.
export const unsettledKeys: Migration = { id: 5, breaking: false, sql: () => '' };
