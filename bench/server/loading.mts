import assert from 'node:assert/strict';
import { until } from '../../scripts/runtime/until.mts';
import type { Report } from '../probe/StandIn.mts';
import type { Section } from '../rig.mts';
import { summarize } from '../samples.mts';

const GOALS = { ms: 100, mb: 15 };

export const loading: Section = {
	name: 'loading',
	async measure(rig) {
		const n8n = await rig.probed();
		await using flow = await n8n.publish({ nodes: [] }, 'loading');
		const loads: Array<Report['load']> = [];
		for (let round = 0; round < rig.rounds(5); round++) {
			await n8n.restart();
			// n8n is ready before its webhooks are.
			const { load } = await until('the webhook', () => flow.run({ count: 0 }).catch(() => null));
			assert.ok(load.files.length > 0, 'No node was loaded');
			loads.push(load);
		}
		const of = (figure: 'ms' | 'heapMb' | 'residentMb') =>
			summarize(loads.map((load) => load[figure]));
		return [
			{
				table: 'Loading the package',
				'Nodes and credentials': loads[0]!.files.length,
				'Time, ms': of('ms'),
				'Heap, MB': of('heapMb'),
				'Resident, MB': of('residentMb'),
				Met:
					of('ms').median < GOALS.ms &&
					Math.max(of('heapMb').median, of('residentMb').median) < GOALS.mb,
			},
		];
	},
};
