import { node, step, stockStep } from './engine.mjs';

export const TOKEN = 'FAKE-bearer-token';

/** An error as HTTP Request hands it on: live, with the response's headers and the request's. */
export function httpError(reply) {
	const {
		status,
		headers = {},
		code,
		message,
	} = typeof reply === 'number' ? { status: reply } : reply;
	const config = { headers: { Authorization: `Bearer ${TOKEN}` } };
	const error = { name: 'AxiosError', message: message ?? `${status} - ""`, status, code, config };
	return {
		error: { ...error, response: status && { headers } },
		details: { httpCode: String(status ?? code) },
	};
}

export const TIMEOUT = { code: 'ECONNABORTED', message: 'timeout of 1000ms exceeded' };

/**
 * Stands for HTTP Request. `replies[id]` lists the failures that an order meets before it succeeds, and
 * `calls` records every request.
 */
export function vendor(
	replies = {},
	{ name = 'Charge', method = 'POST', sendsKey = false, ...settings } = {},
) {
	const calls = [];
	const left = structuredClone(replies);
	const execute = (items) => [
		items.map(({ json, binary }, item) => {
			calls.push({ id: json.id, json, binary, at: Date.now() });
			const reply = left[json.id]?.shift();
			return {
				json: reply ? httpError(reply) : { id: `ch_${json.id}`, paid: true },
				pairedItem: { item },
			};
		}),
	];
	const headers = sendsKey && { headers: '={{ $json.idempotency.key }}' };
	const options = {
		parameters: { method, url: `https://${name}.example`, ...headers },
		onError: 'continueErrorOutput',
		...settings,
	};
	const ids = () => calls.map(({ id }) => id);
	return {
		calls,
		ids,
		node: stockStep(name, 'httpRequest', execute, options),
	};
}

export const claimNode = (parameters, settings, name = 'Claim') =>
	node(
		name,
		'idempotencyKey',
		{ operation: 'claim', scope: 'charge', keyFields: 'id', ...parameters },
		settings,
	);

export const confirmNode = (parameters, settings, name = 'Confirm') =>
	node(name, 'idempotencyKey', { operation: 'confirm', ...parameters }, settings);

export const quickBackoff = (parameters, settings) =>
	node('Backoff', 'backoffWait', { firstDelaySeconds: 0.001, ...parameters }, settings);

/** The order canvas around a vendor's node. */
export function orderCanvas(charge, { claim, backoff, check, write } = {}) {
	return {
		nodes: [
			claimNode(claim),
			node('Check', 'circuitBreaker', { operation: 'check', circuit: 'payments', ...check }),
			charge.node,
			node('Record', 'circuitBreaker', { operation: 'record' }),
			confirmNode(),
			quickBackoff(backoff),
			node('Write', 'deadLetterWrite', write),
		],
		wires: [
			'Start > Claim',
			'Claim > Check',
			'Check > Charge',
			'Check:1 > Write',
			'Charge > Record',
			'Charge:1 > Record',
			'Record > Confirm',
			'Record:1 > Backoff',
			'Backoff > Check',
			'Backoff:1 > Write',
		],
	};
}

/** A step that holds its items until `open()`. `reached` settles when they have arrived. */
export function pause(name = 'Pause') {
	const arrival = Promise.withResolvers();
	const opening = Promise.withResolvers();
	const execute = async (items) => {
		arrival.resolve(items);
		await opening.promise;
		return [items];
	};
	return { node: step(name, execute), reached: arrival.promise, open: opening.resolve };
}

export const orders = (count) =>
	Array.from({ length: count }, (_, at) => ({ id: `ord-${at}`, amount: 100 }));

export const file = (text) => ({
	data: { data: Buffer.from(text).toString('base64'), mimeType: 'text/plain', fileName: 'a.txt' },
});
