import { expect, test } from 'vitest';
import { formatOutcome } from '../../scripts/chaos/report.mts';
import { runChaos } from '../../scripts/chaos/run.mts';
import { askBroker } from '../support/broker.mjs';

const nodesFolder = await askBroker('nodesFolder');

test(
	'through kills, restarts and dropped connections no order is lost or charged twice',
	{ timeout: 480_000 },
	async () => {
		const orders = 200;
		const honoursKeys = [true, false];
		const outcome = await runChaos({ seed: 1, orders, kills: 3, honoursKeys, nodesFolder });
		console.log(formatOutcome(outcome));

		expect(outcome.verdicts).toHaveLength(2);
		for (const { counts, breaches, unsettled } of outcome.verdicts) {
			expect(counts['Orders acknowledged']).toBe(orders);
			expect(Object.entries(breaches).filter(([, ids]) => ids.length > 0)).toEqual([]);
			expect(unsettled).toBe(0);
		}
		// A run in which no fault orphaned a claim would say nothing about recovery.
		expect(outcome.verdicts.some(({ counts }) => counts['  after a lease ended'] > 0)).toBe(true);
	},
);
