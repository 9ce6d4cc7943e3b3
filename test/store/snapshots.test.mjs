import { expect, test } from 'vitest';
import { pruneSnapshots } from '../../lib/store/snapshots.ts';
import { claimNode, confirmNode, orders, vendor } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run, stockStep } from '../support/engine.mjs';

const store = useDatabase();

test("an earlier node's batch is stored once, and pruned when no letter refers to it", async () => {
	const charge = vendor({ 'ord-0': [422], 'ord-1': [422] });
	const count = stockStep('Count', 'noOp', undefined, {
		parameters: { count: "={{ $('Start').all().length }}" },
	});
	await run({
		nodes: [claimNode(), count, charge.node, confirmNode(), node('Write', 'deadLetterWrite')],
		wires: [
			'Start > Claim',
			'Claim > Count',
			'Count > Charge',
			'Charge > Confirm',
			'Charge:1 > Write',
		],
		input: orders(3),
		credentials: store.credentials,
	});
	const counts = [];
	for (const id of ['none', 'ord-0', 'ord-1']) {
		await store.sql('DELETE FROM $schema.reliability_letters WHERE business_id = $1', [id]);
		await store.advance(86_400);
		await pruneSnapshots(store.db, 100);
		counts.push((await store.rows('snapshots')).length);
	}
	expect(counts).toEqual([1, 1, 0]);
});
