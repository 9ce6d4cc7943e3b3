import { join } from 'node:path';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { filesFolder, standIn, type Canvas } from './probed.mts';

/**
 * A canvas in which each operation leaves what the next one needs. A node's name is its row in the
 * table. Every item must leave every node by its first output, unless `outputs` says otherwise.
 */
export interface Chain extends Canvas {
	outputs?: Record<string, number[]>;
	/** A part of what every item on a node's first output must hold. */
	shows?: Record<string, object>;
	/** The table, and the condition on it with the run's name as `$1`, that has a row for each item. */
	stored?: [table: string, condition: string];
}

/** `name` is new in every run, for its scope, queue, circuit, job or limiter. */
type Builder = (name: string, length: number) => Chain;

const nodesOf =
	(type: string, title: string, common: object) =>
	(label: string, operation: string, own = {}) =>
		ourNode(`${title} / ${label}`, type, { operation, ...common, ...own });

const keyNodes = (scope: string) => nodesOf('idempotencyKey', 'Key', { scope, keyFields: 'id' });

const keys: Builder = (name, length) => {
	const key = keyNodes(name);
	return {
		nodes: [
			key('Derive Key', 'deriveKey'),
			key('Claim', 'claim', { options: { compareFields: 'amount' } }),
			key('Extend Lease', 'extendLease'),
			key('Confirm', 'confirm'),
			key('Get', 'get'),
			key('Get Many', 'getAll', { returnAll: true }),
			key('Claim, all duplicates', 'claim'),
			key('Delete', 'delete'),
			key('Skip Duplicates', 'skipDuplicates', { scope: `${name}-skip` }),
			key('Skip Duplicates, whole item', 'skipDuplicates', { keyFrom: 'item' }),
			key('Skip Duplicates, all one key', 'skipDuplicates', { keyFields: 'currency' }),
		],
		wires: [
			...inLine('Start', 'Key / Derive Key', 'Key / Claim', 'Key / Extend Lease', 'Key / Confirm'),
			...inLine('Key / Confirm', 'Key / Get', 'Key / Get Many'),
			...inLine('Start', 'Key / Claim, all duplicates'),
			...inLine('Start', 'Key / Delete'),
			...inLine('Start', 'Key / Skip Duplicates'),
			...inLine('Start', 'Key / Skip Duplicates, whole item'),
			...inLine('Start', 'Key / Skip Duplicates, all one key'),
		],
		outputs: {
			'Key / Claim, all duplicates': [0, length],
			'Key / Skip Duplicates, all one key': [1, length - 1],
		},
		shows: {
			'Key / Get': { idempotency: { state: 'confirmed' } },
			'Key / Delete': { deleted: true },
		},
	};
};

const inLine = (...names: string[]) => names.slice(1).map((to, at) => `${names[at]} > ${to}`);

const release: Builder = (name) => {
	const key = keyNodes(name);
	return {
		nodes: [
			unlisted(key('Claim', 'claim')),
			standIn('Call', 'unavailable'),
			key('Release', 'release'),
		],
		stored: ['keys', `scope = $1 AND state = 'released'`],
	};
};

/** A node that only sets the scene has no row. */
export const UNLISTED = '(set-up) ';
const unlisted = <T extends { name: string }>(node: T) => ({ ...node, name: UNLISTED + node.name });

const letters: Builder = (queue) => {
	const letter = nodesOf('deadLetterQueue', 'Letter', { queue });
	return {
		nodes: [
			ourNode('Letter / Write', 'deadLetterWrite', { queue }),
			letter('Get', 'get'),
			letter('Statistics', 'statistics'),
			letter('Get Many', 'getAll', { returnAll: true }),
			letter('Edit Payload', 'editPayload', { payload: '{"id": "corrected"}' }),
			letter('Replay', 'replay', { didNotHappen: true }),
			letter('Discard', 'discard'),
			letter('Delete', 'delete'),
		],
		outputs: { 'Letter / Statistics': [1] },
		shows: {
			'Letter / Edit Payload': { payload: { id: 'corrected' } },
			'Letter / Replay': { replayRequested: true },
			'Letter / Discard': { status: 'discarded' },
			'Letter / Delete': { deleted: true },
		},
	};
};

const claimedLetters: Builder = (name) => ({
	nodes: [
		unlisted(keyNodes(name)('Claim', 'claim')),
		standIn('Call', 'unavailable'),
		ourNode('Letter / Write, after Claim', 'deadLetterWrite'),
		ourNode('Letter / Resolve', 'deadLetterQueue', { operation: 'resolve' }),
	],
	shows: { 'Letter / Resolve': { status: 'resolved' } },
	stored: ['keys', `scope = $1 AND state = 'confirmed'`],
});

const circuits: Builder = (circuit, length) => {
	const breaker = nodesOf('circuitBreaker', 'Circuit', { circuit });
	return {
		nodes: [
			breaker('Check', 'check'),
			breaker('Record', 'record'),
			breaker('Get Status', 'getStatus'),
			breaker('Force Open', 'forceOpen'),
			breaker('Check, blocked', 'check'),
			breaker('Reset', 'reset'),
		],
		wires: [
			...inLine('Start', 'Circuit / Check', 'Circuit / Record', 'Circuit / Get Status'),
			...inLine('Circuit / Get Status', 'Circuit / Force Open', 'Circuit / Check, blocked'),
			'Circuit / Check, blocked:1 > Circuit / Reset',
		],
		outputs: { 'Circuit / Check, blocked': [0, length] },
		shows: { 'Circuit / Reset': { circuit: { state: 'closed' } } },
	};
};

/** Two items in five fail three times, which is too few to open the circuit. */
const retryLoop: Builder = (name, length) => {
	const retries = 3 * Array.from({ length }).filter((_, at) => at % 5 < 2).length;
	const breaker = { circuit: name, options: { failurePercent: 100 } };
	return {
		nodes: [
			unlisted(keyNodes(name)('Claim', 'claim')),
			ourNode('Retry loop / Check', 'circuitBreaker', { operation: 'check', ...breaker }),
			standIn('Call', 'recovering'),
			ourNode('Retry loop / Record', 'circuitBreaker', { operation: 'record' }),
			ourNode('Retry loop / Confirm', 'idempotencyKey', { operation: 'confirm' }),
			ourNode('Retry loop / Backoff Wait', 'backoffWait', { firstDelaySeconds: 0 }),
		],
		wires: [
			...inLine(
				'Start',
				`${UNLISTED}Key / Claim`,
				'Retry loop / Check',
				'Call',
				'Retry loop / Record',
			),
			'Retry loop / Record > Retry loop / Confirm',
			...inLine('Retry loop / Record:1', 'Retry loop / Backoff Wait', 'Retry loop / Check'),
		],
		outputs: {
			'Retry loop / Check': [length + retries, 0],
			'Retry loop / Backoff Wait': [retries, 0],
		},
		stored: ['keys', `scope = $1 AND state = 'confirmed'`],
	};
};

const signatures: Builder = () => ({
	source: 'deliveries',
	nodes: [ourNode('Verify Signature', 'verifyWebhookSignature', { provider: 'standard-webhooks' })],
});

const heartbeat: Builder = (job) => {
	const node = nodesOf('heartbeat', 'Heartbeat', { job });
	return {
		nodes: [
			...[node('Start', 'start'), node('Fail', 'fail'), node('Beat', 'beat')],
			...[node('Pause', 'pause'), node('Resume', 'resume'), node('Get Status', 'getStatus')],
			node('Delete', 'delete'),
		],
		shows: { 'Heartbeat / Delete': { heartbeat: { deleted: true } } },
	};
};

const errors: Builder = (name, length) => ({
	nodes: [
		standIn(name, 'unavailable'),
		ourNode('Error Report', 'errorReport', { options: { notifyFrom: 'low' } }),
	],
	outputs: { 'Error Report': [1, length - 1] },
	shows: { 'Error Report': { grouped: true } },
});

const log: Builder = (event) => {
	const node = nodesOf('structuredLog', 'Log', { event });
	const filePath = join(filesFolder(), `${event}.jsonl`);
	return {
		nodes: [
			node('Write to Postgres', 'write', { destination: 'postgres' }),
			node('Write to a file', 'write', { destination: 'file', filePath }),
			node('Get Many', 'getAll', { returnAll: true, filters: { event } }),
		],
		stored: ['log', 'event = $1'],
	};
};

const throttle: Builder = (limiter, length) => {
	const node = nodesOf('throttle', 'Throttle', { limiter });
	// The limits are out of reach, so the figures are the node's own cost and not a wait.
	// At every size, the batch goes on in five parts.
	const rate = { calls: 1_000_000_000, options: { burst: Math.ceil(length / 5) } };
	return {
		nodes: [
			node('Limit Rate', 'rate', rate),
			node('Collect', 'collect'),
			node('Acquire', 'acquire', { options: { slotFor: 'batch' } }),
			node('Release', 'release'),
			standIn('Call', 'limited'),
			node('Pause', 'pause'),
			node('Reset', 'reset'),
		],
	};
};

export const CHAINS: Record<string, Builder[]> = {
	keys: [keys, release],
	letters: [letters, claimedLetters],
	circuits: [circuits],
	retry: [retryLoop],
	signatures: [signatures],
	heartbeat: [heartbeat],
	errors: [errors],
	log: [log],
	throttle: [throttle],
};
