export type CircuitState = 'closed' | 'open' | 'half_open' | 'forced_open';

export interface CircuitSettings {
	failureThreshold: number;
	/** From 0 to 1. */
	failureShare: number;
	openSeconds: number;
	probes: number;
	probeLeaseSeconds: number;
}

export interface Circuit {
	state: CircuitState;
	/** Rises with every transition, so that a result from before one can be told apart. */
	generation: number;
	probes: number;
	/** The end of the cool-down, or of the probes' lease. */
	until: Date | null;
}

export const CLOSED: Circuit = { state: 'closed', generation: 0, probes: 0, until: null };

/**
 * Results of one batch. `size` is how many items Check admitted together, recorded yet or not, because
 * n8n may run a batch's error branch before its successes. Their retries belong to the same batch.
 */
export interface Results {
	batch: string;
	size: number;
	retries: number;
	failed: number;
	at: number;
}

const BUSY_WINDOW_MS = 30_000;
const BUSY_WINDOW_CALLS = 100;

const fewestCalls = (settings: CircuitSettings) =>
	Math.ceil(settings.failureThreshold / settings.failureShare);

/** How many results must be kept to judge a circuit. */
export const resultsToKeep = (settings: CircuitSettings) =>
	Math.max(BUSY_WINDOW_CALLS, fewestCalls(settings));

/**
 * The recent calls: those of the last 30 seconds up to 100, and never fewer than it takes to reach the
 * threshold at the failure share. A quiet circuit still opens, and a busy one not on a short streak.
 */
export function recentCalls(results: Results[], settings: CircuitSettings, now: number) {
	let calls = 0;
	let failures = 0;
	for (const parts of Map.groupBy(results.toReversed(), (part) => part.batch).values()) {
		const sum = (field: 'retries' | 'failed') =>
			parts.reduce((total, part) => total + part[field], 0);
		const size = Math.max(parts[0]!.size + sum('retries'), sum('failed'));
		const window =
			now - parts[0]!.at < BUSY_WINDOW_MS ? resultsToKeep(settings) : fewestCalls(settings);
		if (calls >= window) break;
		// The newest batch counts whole, and the oldest only as far as the window reaches.
		const share = calls === 0 ? 1 : Math.min(1, (window - calls) / size);
		calls += size * share;
		failures += sum('failed') * share;
	}
	return { calls, failures };
}

export function shouldOpen(results: Results[], settings: CircuitSettings, now: number): boolean {
	const { calls, failures } = recentCalls(results, settings, now);
	return failures >= settings.failureThreshold && failures / calls >= settings.failureShare;
}

const later = (now: Date, seconds: number) => new Date(now.getTime() + seconds * 1000);

export function opened(circuit: Circuit, settings: CircuitSettings, now: Date): Circuit {
	return {
		state: 'open',
		generation: circuit.generation + 1,
		probes: 0,
		until: later(now, settings.openSeconds),
	};
}

export function closed(circuit: Circuit): Circuit {
	return { ...CLOSED, generation: circuit.generation + 1 };
}

/** How many of `wanted` calls may go, and the circuit afterwards. */
export function admit(circuit: Circuit, wanted: number, settings: CircuitSettings, now: Date) {
	if (circuit.state === 'closed') return { allowed: wanted, circuit };
	const due = circuit.until !== null && circuit.until <= now;
	if (!due && circuit.state !== 'half_open') return { allowed: 0, circuit };
	const out = due ? 0 : circuit.probes;
	const allowed = Math.min(wanted, settings.probes - out);
	if (allowed <= 0) return { allowed: 0, circuit };
	const probing: Circuit = {
		state: 'half_open',
		generation: circuit.generation + Number(due),
		probes: out + allowed,
		until: later(now, settings.probeLeaseSeconds),
	};
	return { allowed, circuit: probing };
}
