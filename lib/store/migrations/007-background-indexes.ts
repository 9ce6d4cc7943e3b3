import type { Migration } from './migration.ts';

const SNAPSHOT_REFERENCES = `USING gin ((context -> 'snapshots')) WHERE context ? 'snapshots'`;

// Everything that reads all rows of the two tables which can hold millions. The first four indexes exist
// under the same names in a store that a release before 0.3.0 brought to schema 5.
export const backgroundIndexes: Migration = {
	id: 7,
	breaking: false,
	indexes: [
		{
			name: 'reliability_letters_queue_created_at_idx',
			table: 'reliability_letters',
			definition: '(queue, created_at) WHERE closed_at IS NULL AND NOT manual',
		},
		{
			name: 'reliability_letters_queue_id_idx',
			table: 'reliability_letters',
			definition: `(queue, id) WHERE status = 'pending' AND next_try_at IS NULL AND NOT manual`,
		},
		// Without it, finding a few old letters of one kind among a million takes up to 750 ms.
		// Postgres reads an expression from an index alone only if its column is there too.
		{
			name: 'reliability_letters_status_expr_queue_class_reason_id_next__idx',
			table: 'reliability_letters',
			definition: '(status, (next_try_at IS NULL), queue, class, reason, id) INCLUDE (next_try_at)',
		},
		// Finds a scope's few failed keys among millions. Claim and Confirm never write to it.
		{
			name: 'reliability_keys_scope_state_claimed_at_idx',
			table: 'reliability_keys',
			definition: `(scope, state, claimed_at) WHERE state IN ('released', 'uncertain')`,
		},
		{
			name: 'reliability_keys_vendor_key_idx',
			table: 'reliability_keys',
			definition: '(vendor_key) WHERE vendor_key IS NOT NULL',
		},
		{
			name: 'reliability_keys_snapshots_idx',
			table: 'reliability_keys',
			definition: SNAPSHOT_REFERENCES,
		},
		{
			name: 'reliability_letters_snapshots_idx',
			table: 'reliability_letters',
			definition: SNAPSHOT_REFERENCES,
		},
	],
	// Marks the keys of letters that were discarded before the column existed.
	backfill: (schema, limit) => `
UPDATE ${schema}.reliability_keys SET discarded = true WHERE id = ANY(ARRAY(
	SELECT k.id FROM ${schema}.reliability_letters l JOIN ${schema}.reliability_keys k ON k.id = l.subject
	WHERE l.status = 'discarded' AND NOT l.manual AND k.token = l.report
		AND k.state IN ('released', 'uncertain') AND NOT k.discarded
	ORDER BY k.id LIMIT ${limit} FOR UPDATE OF k
))`,
};
