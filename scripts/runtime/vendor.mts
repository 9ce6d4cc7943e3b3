import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOST, listen } from './ports.mts';

/** How the vendor treats one request. */
export interface Reply {
	/** Whether the effect happens. */
	write: boolean;
	status?: number;
	body?: unknown;
	headers?: Record<string, string>;
	retryAfterSeconds?: number;
	/** The pause between the write and the answer. */
	delayMs?: number;
	connection?: 'reset' | 'silent' | 'cut-off';
}

const refusal = (status: number, message: string): Reply => ({
	write: false,
	status,
	body: { message },
});

export const REPLIES = {
	ok: { write: true },
	429: { ...refusal(429, 'Too many requests'), retryAfterSeconds: 2 },
	503: refusal(503, 'Service unavailable'),
	422: refusal(422, 'The card was declined'),
	500: refusal(500, 'Internal error'),
	'500-after-write': { ...refusal(500, 'Internal error'), write: true },
	'reset-before-write': { write: false, connection: 'reset' },
	'reset-after-write': { write: true, connection: 'reset' },
	'timeout-after-write': { write: true, connection: 'silent' },
	'cut-off-body': { write: true, connection: 'cut-off' },
} satisfies Record<string, Reply>;

export type Step = keyof typeof REPLIES | Reply;

export interface VendorRequest {
	/** When it arrived, in milliseconds since 1970. */
	at: number;
	method: string;
	path: string;
	headers: IncomingHttpHeaders;
	/** Parsed if it is JSON, else the text. */
	body: unknown;
	order: string | undefined;
	key: string | undefined;
	/** From 1, for this order on this path. */
	attempt: number;
	/** Set once the vendor has answered. */
	status?: number;
	answeredAt?: number;
	/** The time that its Retry-After named. */
	retryAt?: number;
}

export interface VendorOptions {
	/** Whether a repeated Idempotency-Key gets the first result instead of a second effect. */
	honoursKeys?: boolean;
	/** Whether a key that got a 4xx other than 429 gets that reply again, whatever the request's body is. */
	storesRejections?: boolean;
	/** Chooses the reply to a request that no script covers. The default is `'ok'`. */
	decide?: (request: VendorRequest) => Step | undefined;
	/** Finds the order's ID in a request's body. The default is its `id` field. */
	orderOf?: (body: unknown) => string | undefined;
}

function parse(body: string): unknown {
	try {
		return JSON.parse(body);
	} catch {
		return body;
	}
}

const idOf = (body: unknown) => (body as { id?: string | number } | null)?.id?.toString();

export type Vendor = Awaited<ReturnType<typeof startVendor>>;

/** A mock vendor on loopback. It takes any method and path, and its ledger is the judge. */
export async function startVendor(options: VendorOptions = {}) {
	const { honoursKeys = true, storesRejections, decide, orderOf = idOf } = options;
	const requests: VendorRequest[] = [];
	const effects: VendorRequest[] = [];
	const attempts = new Map<string, number>();
	const results = new Map<string, unknown>();
	const rejections = new Map<string | undefined, Reply>();
	const scripts = new Map<string | undefined, Step[]>();
	let outage: Step | undefined;

	function write(request: VendorRequest) {
		const key = honoursKeys && request.key ? `${request.path} ${request.key}` : undefined;
		if (key && results.has(key)) return results.get(key);
		const result = { id: `ch_${effects.push(request)}`, order: request.order, status: 'succeeded' };
		if (key) results.set(key, result);
		return result;
	}

	async function answer(request: VendorRequest, response: ServerResponse) {
		const step =
			outage ??
			rejections.get(request.key) ??
			scripts.get(request.order)?.shift() ??
			decide?.(request) ??
			'ok';
		const reply: Reply | undefined = typeof step === 'object' ? step : REPLIES[step];
		if (!reply) throw new Error(`The vendor has no reply named ${JSON.stringify(step)}`);
		const { status = 200 } = reply;
		if (storesRejections && request.key && status >= 400 && status < 500 && status !== 429)
			rejections.set(request.key, reply);
		const result = reply.write ? write(request) : {};
		if (reply.delayMs) await sleep(reply.delayMs);
		if (reply.connection === 'silent') return;
		if (reply.connection === 'reset') return void response.socket?.resetAndDestroy();

		const body = Buffer.from(JSON.stringify(reply.body ?? result));
		request.status = status;
		request.answeredAt = Date.now();
		if (reply.retryAfterSeconds !== undefined) {
			request.retryAt = request.answeredAt + reply.retryAfterSeconds * 1000;
			response.setHeader('retry-after', reply.retryAfterSeconds);
		}
		response.writeHead(request.status, {
			'content-type': 'application/json',
			'content-length': body.length,
			...reply.headers,
		});
		if (reply.connection !== 'cut-off') response.end(body);
		else response.write(body.subarray(0, body.length >> 1), () => response.destroy());
	}

	// Closing an idle connection just as a client reuses it would be a fault that nobody scripted.
	const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
		const at = Date.now();
		const { method = '', url: path = '', headers } = incoming;
		text(incoming).then(
			(raw) => {
				const body = parse(raw);
				const order = orderOf(body);
				const attempt = (attempts.get(`${path} ${order}`) ?? 0) + 1;
				attempts.set(`${path} ${order}`, attempt);
				const key = headers['idempotency-key'] as string | undefined;
				const request = { at, method, path, headers, body, order, key, attempt };
				requests.push(request);
				return answer(request, response);
			},
			// The caller died before its request was whole, so nothing happened.
			() => {},
		);
	});
	const port = await listen(server);

	return {
		url: `http://${HOST}:${port}`,
		/** Every request, in order of arrival. */
		requests,
		/** The requests that took effect. */
		effects,
		requestsFor: (order: string) => requests.filter((each) => each.order === order),
		effectsFor: (order: string) => effects.filter((each) => each.order === order),
		/** The replies to the order's next requests, one each. */
		script: (order: string, ...steps: Step[]) => void scripts.set(order, steps),
		/** Gives every request this reply, until the function that it returns is called. */
		outage(step: Step = 503) {
			outage = step;
			return () => void (outage = undefined);
		},
		/** The requests that came before the time that a Retry-After had named for their order. */
		earlyRetries: () =>
			Map.groupBy(requests, (each) => `${each.path} ${each.order}`)
				.values()
				.flatMap((own) => own.filter((each, index) => each.at < (own[index - 1]?.retryAt ?? 0)))
				.toArray(),
		async stop() {
			server.closeAllConnections();
			await server[Symbol.asyncDispose]();
		},
	};
}
