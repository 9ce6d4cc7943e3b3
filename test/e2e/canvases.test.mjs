import { expect, test } from 'vitest';
import { formatResults } from '../../scripts/canvases/report.mts';
import { runCanvases } from '../../scripts/canvases/run.mts';
import { askBroker } from '../support/broker.mjs';

const nodesFolder = await askBroker('nodesFolder');

test(
	'on 300 generated canvases nothing is done twice, confirmed in vain or lost',
	{ timeout: 480_000 },
	async () => {
		const results = await runCanvases({ seed: 1, first: 0, count: 300, nodesFolder });
		console.log(formatResults(results));

		expect(results.flatMap(({ violations }) => violations)).toEqual([]);
		// A run with no refusal or no recovery would say nothing about either.
		expect(results.some(({ isRefused }) => isRefused)).toBe(true);
		expect(
			results.some(({ canvas, stored }) => canvas.mustRecover && stored.letters.length > 0),
		).toBe(true);
	},
);
