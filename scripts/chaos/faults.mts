import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../runtime/until.mts';
import type { Vendor } from '../runtime/vendor.mts';
import type { FaultKind } from './plan.mts';
import type { Relay } from './relay.mts';
import type { Supervised } from './supervisor.mts';

const SPELL_MS = 3000;

export interface Targets {
	main: Supervised;
	workers: Supervised[];
	postgres: Supervised;
	relay: Relay;
	vendors: Vendor[];
}

interface Action {
	/** The server that must be up for the fault to mean anything. */
	needs: Supervised;
	run: () => Promise<unknown>;
}

export function faultsOn({ main, workers, postgres, relay, vendors }: Targets) {
	const ending = (needs: Supervised, how: 'kill' | 'stop') => ({
		needs,
		run: () => needs.end(how),
	});
	// A spell passes in the background, so that other faults can fall inside it.
	const spell = (begin: () => () => void) => ({
		needs: postgres,
		run: () => Promise.resolve(void sleep(SPELL_MS).then(begin())),
	});
	const actions: Record<FaultKind, Action> = {
		'kill main': ending(main, 'kill'),
		'kill worker 1': ending(workers[0]!, 'kill'),
		'kill worker 2': ending(workers[1]!, 'kill'),
		'crash Postgres': ending(postgres, 'kill'),
		'restart Postgres': ending(postgres, 'stop'),
		'drop connections': spell(() => {
			relay.dropping = true;
			return () => (relay.dropping = false);
		}),
		'vendor outage': spell(() => {
			const ends = vendors.map((vendor) => vendor.outage());
			return () => ends.forEach((end) => end());
		}),
	};
	return {
		whenPossible: (kind: FaultKind) =>
			until(`the chance to ${kind}`, actions[kind].needs.isReady, { timeoutMs: 180_000 }),
		inflict: (kind: FaultKind) => actions[kind].run(),
	};
}
