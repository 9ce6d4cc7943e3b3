import { stockNode, workflow, type Credential } from '../../scripts/runtime/workflow.mts';
import { awaitedWebhook, branch, script, statement } from './nodes.mts';

// Two stock versions of examples/orders.json. Both check the signature, store the order before they
// answer, keep a shared breaker, retry what is transient and file the rest as letters.

export interface Parts {
	database: Credential;
	/** A Crypto credential with the signing key. */
	signing: Credential;
	vendorUrl: string;
}

const webhook = (path: string) =>
	stockNode('Webhook', 'webhook@2.1', {
		httpMethod: 'POST',
		path,
		responseMode: 'responseNode',
		options: { rawBody: true },
	});

const respond = (name: string, responseCode: number) =>
	stockNode(name, 'respondToWebhook@1.1', { respondWith: 'noData', options: { responseCode } });

const charge = (vendorUrl: string, order: string, response = {}) =>
	stockNode(
		'Charge',
		'httpRequest@4.2',
		{
			method: 'POST',
			url: `${vendorUrl}/charges`,
			sendHeaders: true,
			headerParameters: { parameters: [{ name: 'Idempotency-Key', value: `={{ ${order}.id }}` }] },
			sendBody: true,
			specifyBody: 'json',
			jsonBody: `={{ ${order} }}`,
			options: { timeout: 10_000, ...response },
		},
		{ onError: 'continueErrorOutput' },
	);

const hmac = ({ signing }: Parts, value: string) =>
	stockNode(
		'HMAC',
		'crypto@2',
		{ action: 'hmac', type: 'SHA256', encoding: 'base64', value, dataPropertyName: 'mac' },
		{ credentials: [signing] },
	);

/** Puts out nothing for a duplicate, which n8n then answers with 200. A changed amount is filed. */
const claim = ({ database }: Parts) =>
	statement(
		'Claim',
		database,
		`WITH taken AS (
			INSERT INTO claims (key, item) VALUES ($1::jsonb ->> 'id', $1) ON CONFLICT DO NOTHING RETURNING item
		), differing AS (
			INSERT INTO letters (key, state, item, message)
			SELECT key || ' ' || md5($1), 'parked', $1, 'Same key, other amount' FROM claims
			WHERE key = $1::jsonb ->> 'id' AND item -> 'amount' <> $1::jsonb -> 'amount' ON CONFLICT DO NOTHING
		) SELECT item FROM taken`,
		'JSON.stringify($json.body)',
	);

const takeLetters = ({ database }: Parts, limit: number) =>
	statement(
		'Take Letters',
		database,
		`WITH taken AS (
			UPDATE letters SET state = 'replaying' WHERE id = ANY(ARRAY(
				SELECT id FROM letters WHERE state = 'due' ORDER BY id LIMIT ${limit} FOR UPDATE SKIP LOCKED
			)) RETURNING item
		) SELECT item FROM taken`,
	);

const pause = () => stockNode('Wait', 'wait@1.1', { amount: '={{ $json.wait }}', unit: 'seconds' });

const COUNT_FAILURE = `UPDATE breaker SET failures = failures + 1,
	closed_from = CASE WHEN failures >= 4 THEN now() + interval '1 minute' ELSE closed_from END`;

const CONFIRM = `WITH healthy AS (UPDATE breaker SET failures = 0 WHERE failures > 0),
	closed AS (UPDATE letters SET state = 'resolved' WHERE key = $1)
	UPDATE claims SET state = 'confirmed', result = $2, touched_at = now() WHERE key = $1`;

/** The ceiling: the order canvas with no protection at all. */
export const unprotected = (path: string, vendorUrl: string) =>
	workflow('Unprotected', [webhook(path), respond('Accept', 202), charge(vendorUrl, '$json.body')]);

/** The usual job's sub-workflow, which intake and replay share. Its decisions are in Code nodes. */
export function usualCharge({ database, vendorUrl }: Parts) {
	const decide = `return $input.all().map(({ json }, at) => {
		const { item, attempt } = $('Check').itemMatching(at).json;
		const status = json.statusCode;
		const done = status < 300;
		const transient = !done && !(status < 500 && status !== 429);
		const wait = Number(json.headers?.['retry-after']) || 2 ** (attempt - 1) * (0.8 + Math.random() * 0.4);
		return { json: { item, done, transient, wait, status, retry: transient && attempt < 5, result: json.body?.id } };
	});`;
	const nodes = [
		stockNode('Start', 'executeWorkflowTrigger@1.1', { inputSource: 'passthrough' }),
		statement(
			'Check',
			database,
			`UPDATE claims SET attempts = attempts + 1, touched_at = now() WHERE key = $1
			RETURNING item, attempts AS attempt, (SELECT closed_from <= now() FROM breaker) AS allowed`,
			'$json.item.id',
		),
		branch('Allowed?', '$json.allowed'),
		charge(vendorUrl, '$json.item', {
			response: { response: { fullResponse: true, neverError: true } },
		}),
		script('Decide', decide),
		branch('Done?', '$json.done'),
		statement('Confirm', database, CONFIRM, '$json.item.id, $json.result'),
		statement(
			'Record Failure',
			database,
			`WITH counted AS (${COUNT_FAILURE} WHERE $2) SELECT $1::jsonb AS item, $3 AS retry, $4::float8 AS wait`,
			'JSON.stringify($json.item), $json.transient, $json.retry, $json.wait',
		),
		branch('Retry?', '$json.retry'),
		pause(),
		statement(
			'File',
			database,
			`INSERT INTO letters (key, state, item, execution) VALUES ($1::jsonb ->> 'id', 'parked', $1, $2)
			ON CONFLICT (key) DO UPDATE SET state = 'parked'`,
			'JSON.stringify($json.item), $execution.id',
		),
	];
	const wires = [
		...['Start > Check', 'Check > Allowed?', 'Allowed? > Charge', 'Allowed?:1 > File'],
		...['Charge > Decide', 'Charge:1 > Decide', 'Decide > Done?', 'Done? > Confirm'],
		...['Done?:1 > Record Failure', 'Record Failure > Retry?', 'Retry? > Wait', 'Retry?:1 > File'],
		'Wait > Check',
	];
	return workflow('Usual charge', nodes, { wires });
}

const handOver = (chargeId: string) =>
	stockNode('Hand Over', 'executeWorkflow@1.2', {
		workflowId: { __rl: true, mode: 'id', value: chargeId },
		mode: 'each',
		options: { waitForSubWorkflow: false },
	});

const SIGNED = `$json.headers['webhook-signature'].split(' ').includes('v1,' + $json.mac)
	&& Math.abs(Date.now() / 1000 - $json.headers['webhook-timestamp']) <= 300`;

const GATE_WIRES = ['HMAC > Signed?', 'Signed? > Claim', 'Signed?:1 > Refuse', 'Claim > Accept'];

export function usualIntake(path: string, parts: Parts, chargeId: string) {
	const read = `const { headers, body } = $input.first().json;
		const raw = await this.helpers.getBinaryDataBuffer(0, 'data');
		return [{ json: { headers, body, signed: [headers['webhook-id'], headers['webhook-timestamp'], raw].join('.') } }];`;
	const nodes = [
		...[webhook(path), script('Read', read), hmac(parts, '={{ $json.signed }}')],
		...[branch('Signed?', SIGNED), claim(parts), respond('Refuse', 401), respond('Accept', 202)],
		handOver(chargeId),
	];
	const wires = ['Webhook > Read', 'Read > HMAC', ...GATE_WIRES, 'Accept > Hand Over'];
	return workflow('Usual intake', nodes, { wires });
}

export const usualReplay = (path: string, parts: Parts, chargeId: string) =>
	workflow('Usual replay', [awaitedWebhook(path), takeLetters(parts, 20), handOver(chargeId)]);

/**
 * The job as tuned for speed by someone fluent in SQL: one workflow, no Code node, and each decision
 * inside a query that had to run anyway. A call to `PATH-replay` replays one batch of letters.
 */
export function tuned(path: string, parts: Parts, batchSize: number) {
	const { database, vendorUrl } = parts;
	const signed = `={{ [$json.headers['webhook-id'], $json.headers['webhook-timestamp'], $json.raw].join('.') }}`;
	const file = (where: string) =>
		`INSERT INTO letters (key, state, item) SELECT key, 'parked', item FROM ${where}
		ON CONFLICT (key) DO UPDATE SET state = 'parked'`;
	const nodes = [
		webhook(path),
		stockNode('Read', 'extractFromFile', {
			operation: 'text',
			destinationKey: 'raw',
			options: { keepSource: 'json', encoding: 'utf8' },
		}),
		...[hmac(parts, signed), branch('Signed?', SIGNED), claim(parts)],
		...[respond('Refuse', 401), respond('Accept', 202)],
		statement(
			'Check',
			database,
			`WITH own AS (SELECT key, item, closed_from <= now() AS allowed FROM claims, breaker WHERE key = $1),
			blocked AS (${file('own WHERE NOT allowed')}) SELECT item FROM own WHERE allowed`,
			'$json.item.id',
		),
		charge(vendorUrl, '$json.item'),
		statement('Confirm', database, CONFIRM, `$('Check').item.json.item.id, $json.id`),
		statement(
			'Record Failure',
			database,
			`WITH own AS (
				UPDATE claims SET attempts = attempts + 1 WHERE key = $1
				RETURNING key, item, attempts, ($2 >= 500 OR $2 = 429) AND attempts < 5 AS retry
			), counted AS (${COUNT_FAILURE} WHERE $2 >= 500), filed AS (${file('own WHERE NOT retry')})
			SELECT item, 2 ^ (attempts - 1) * (0.8 + random() * 0.4) AS wait FROM own WHERE retry`,
			`$('Check').item.json.item.id, $json.error.status ?? 599`,
		),
		pause(),
	];
	const wires = [
		...['Check > Charge', 'Charge > Confirm', 'Charge:1 > Record Failure'],
		...['Record Failure > Wait', 'Wait > Check'],
	];
	const replay = [
		{ ...awaitedWebhook(`${path}-replay`), name: 'Replay' },
		takeLetters(parts, batchSize),
	];
	return workflow('Tuned job', [...nodes, ...replay], {
		wires: [
			...['Webhook > Read', 'Read > HMAC', ...GATE_WIRES, 'Accept > Check', ...wires],
			...['Replay > Take Letters', 'Take Letters > Check'],
		],
	});
}
