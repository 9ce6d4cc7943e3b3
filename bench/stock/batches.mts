import { stockNode, type Credential } from '../../scripts/runtime/workflow.mts';
import { statement } from './nodes.mts';

// Each of these follows a node named Orders, and its last node puts out the orders that were new.

const ORDER_COLUMNS = 'id text, amount int, currency text, customer jsonb';

export const claimPerItem = (database: Credential) => [
	statement(
		'Claim',
		database,
		`WITH taken AS (
			INSERT INTO claims (key, item) VALUES ($1::jsonb ->> 'id', $1) ON CONFLICT DO NOTHING RETURNING item
		) SELECT o.* FROM taken, jsonb_to_record(item) o (${ORDER_COLUMNS})`,
		'JSON.stringify($json)',
	),
	statement(
		'Confirm',
		database,
		`UPDATE claims SET state = 'confirmed', item = NULL, touched_at = now() WHERE key = $1 RETURNING key AS id`,
		'$json.id',
	),
];

export const removeDuplicates = () => [
	stockNode('Skip', 'removeDuplicates@2', {
		operation: 'removeItemsSeenInPreviousExecutions',
		dedupeValue: '={{ $json.id }}',
	}),
];

const gather = (name: string, parameters: object) => stockNode(name, 'aggregate', parameters);

const gatherIds = (name: string) =>
	gather(name, { fieldsToAggregate: { fieldToAggregate: [{ fieldToAggregate: 'id' }] } });

/** Passes on the items of the node Orders whose IDs the query returned. */
export const MERGE = 'Keep New';

const keepNew = () =>
	stockNode(MERGE, 'merge@3.2', {
		mode: 'combine',
		fieldsToMatchString: 'id',
		joinMode: 'keepMatches',
		outputDataFrom: 'input2',
		options: { multipleMatches: 'first' },
	});

export const claimAsSet = (database: Credential) => [
	gather('Gather', { aggregate: 'aggregateAllItemData' }),
	statement(
		'Claim',
		database,
		`WITH taken AS (
			INSERT INTO claims (key, item) SELECT item ->> 'id', item FROM jsonb_array_elements($1) item
			ORDER BY 1 ON CONFLICT DO NOTHING RETURNING key
		) SELECT key AS id FROM taken`,
		'JSON.stringify($json.data)',
	),
	keepNew(),
	gatherIds('Gather Done'),
	statement(
		'Confirm',
		database,
		`UPDATE claims SET state = 'confirmed', item = NULL, touched_at = now()
		WHERE key = ANY(ARRAY(SELECT jsonb_array_elements_text($1))) RETURNING key AS id`,
		'JSON.stringify($json.id)',
	),
];

export const skipAsSet = (database: Credential) => [
	gatherIds('Gather'),
	statement(
		'Skip',
		database,
		`WITH taken AS (
			INSERT INTO seen (key) SELECT jsonb_array_elements_text($1) ORDER BY 1 ON CONFLICT DO NOTHING RETURNING key
		) SELECT key AS id FROM taken`,
		'JSON.stringify($json.id)',
	),
	keepNew(),
];

// The fastest that we found. Merge compares every item with every other, and an expression reads a
// list one value at a time, so here the batch goes in as one text and the query gives the items back.
// Binary data and the link to earlier items are lost.

const asText = () => [
	stockNode('To File', 'convertToFile@1.1', { operation: 'toJson' }),
	stockNode('To Text', 'extractFromFile', { operation: 'text', options: { encoding: 'utf8' } }),
];

const idsAsText = () =>
	stockNode('Join IDs', 'summarize@1.1', {
		fieldsToSummarize: { values: [{ aggregation: 'concatenate', field: 'id' }] },
	});

export const claimAsText = (database: Credential) => [
	...asText(),
	statement(
		'Claim',
		database,
		`WITH taken AS (
			INSERT INTO claims (key, item) SELECT item ->> 'id', item FROM jsonb_array_elements($1) item
			ORDER BY 1 ON CONFLICT DO NOTHING RETURNING item
		) SELECT o.* FROM taken, jsonb_to_record(item) o (${ORDER_COLUMNS})`,
		'$json.data',
	),
	idsAsText(),
	statement(
		'Confirm',
		database,
		`UPDATE claims SET state = 'confirmed', item = NULL, touched_at = now()
		WHERE key = ANY(string_to_array($1, ',')) RETURNING key AS id`,
		'$json.concatenated_id',
	),
];

export const skipAsText = (database: Credential) => [
	...asText(),
	statement(
		'Skip',
		database,
		`WITH given AS (SELECT * FROM json_to_recordset($1) o (${ORDER_COLUMNS})),
		taken AS (INSERT INTO seen (key) SELECT id FROM given ORDER BY 1 ON CONFLICT DO NOTHING RETURNING key)
		SELECT * FROM given WHERE id IN (SELECT key FROM taken)`,
		'$json.data',
	),
];

export const letterPerItem = (database: Credential) => [
	statement(
		'Write',
		database,
		`INSERT INTO letters (key, state, item, message, execution)
		VALUES ($1::jsonb ->> 'id', 'parked', $1, 'Failed', $2)
		ON CONFLICT (key) DO UPDATE SET execution = $2 RETURNING key AS id`,
		'JSON.stringify($json), $execution.id',
	),
];

export const logPerItem = (database: Credential) => [
	statement(
		'Log',
		database,
		`INSERT INTO events (level, event, business_id, execution) VALUES ('info', 'order.seen', $1, $2)
		RETURNING business_id AS id`,
		'$json.id, $execution.id',
	),
];
