import { expect, test } from 'vitest';
import { runBatch } from '../../lib/n8n/batch.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { everySetting, run, step } from '../support/engine.mjs';

const gate = (work, settings) =>
	step('Gate', (_items, context) => runBatch(context, { outputs: 2, gate: true }, work), {
		outputs: 2,
		...settings,
	});

test.each(everySetting)('a gate that breaks lets nothing through: %j', async (settings) => {
	const broken = () => {
		throw new Problem('It broke', 'Mend it');
	};
	const last = settings.onError === 'continueErrorOutput' ? 2 : 1;
	const nodes = [gate(broken, settings), step('Alert', (items) => [items])];
	const runWith = (...wires) =>
		run({ nodes, wires: ['Start > Gate', ...wires], input: [{ id: 1 }] });

	const unhandled = await runWith();
	expect([unhandled.json('Gate'), unhandled.error.description]).toEqual([[], 'Mend it']);
	const { json, error } = await runWith(`Gate:${last} > Alert`);
	expect(json('Gate')).toEqual([]);
	if (settings.onError === 'stopWorkflow') expect(error.description).toBe('Mend it');
	else expect(json('Alert')).toEqual([{ id: 1, error: 'It broke. Mend it' }]);
});

test.each(everySetting)(
	'an item with its own error field is worked on once: %j',
	async (settings) => {
		let calls = 0;
		const passAll = (batch) => {
			calls++;
			batch.pass(0, 0);
		};
		const { json } = await run({ nodes: [gate(passAll, settings)], input: [{ error: 'mine' }] });
		expect(json('Gate')).toEqual([{ error: 'mine' }]);
		expect(calls).toBe(1);
	},
);

test('a bad item is named, and stops the node before the work', async () => {
	let worked = false;
	const work = async (batch) => {
		await batch.read(({ json }) => {
			if (json.bad) throw new Problem("'id' is missing", 'Add it');
			return {};
		});
		worked = true;
	};
	const { error } = await run({ nodes: [gate(work)], input: [{}, { bad: true }] });
	expect(error.message).toBe("'id' is missing [item 1]");
	expect(worked).toBe(false);
});
