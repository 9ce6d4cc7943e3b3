import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { LETTER_STATUSES } from '../../lib/policy/letter.ts';
import { letterArrivals } from '../../lib/store/letter-arrivals.ts';
import { letterGroups, newestIn } from '../../lib/store/letter-groups.ts';
import { listLetters } from '../../lib/store/letters.ts';
import { VIEWS, readSelection, tally, within } from '../../nodes/ReliabilityDashboard/selection.ts';
import { Fields } from '../../nodes/ReliabilityDashboard/visit.ts';
import { addLetters, ago } from '../support/dashboard.mjs';
import { useDatabase } from '../support/database.mjs';

const store = useDatabase();
const kind = {
	queue: fc.constantFrom('a', 'a b', 'é'),
	class: fc.constantFrom('transient', 'unknown', 'permanent'),
	reason: fc.constantFrom('timeout', 'timeout_2', 'rejected'),
};

test("groups count and list the same letters as the nodes' filter", async () => {
	const status = fc.constantFrom(...LETTER_STATUSES);
	const next_try_at = fc.constantFrom(null, ago(-5));
	const letters = await fc.sample(fc.record({ ...kind, status, next_try_at }), {
		seed: 7,
		numRuns: 600,
	});
	await addLetters(store, letters.length, (at) => letters[at]);
	const groups = await letterGroups(store.db, LETTER_STATUSES);

	const address = fc.record(
		{ ...kind, view: fc.constantFrom(...Object.keys(VIEWS)) },
		{ requiredKeys: [] },
	);
	const agrees = fc.property(address, fc.nat(601), async (fields, beforeId) => {
		const { filter } = readSelection(new Fields(fields));
		const all = await listLetters(store.db, filter, {
			limit: 600,
			newestFirst: true,
			content: 'none',
		});
		expect(tally(groups, filter)).toEqual({ count: all.length, more: false });
		expect(await newestIn(store.db, within(groups, filter), 10, beforeId)).toEqual(
			all
				.map(({ id }) => id)
				.filter((id) => id < beforeId)
				.slice(0, 10),
		);
	});
	await fc.assert(agrees, { seed: 7 });
});

test('a week too busy to count is estimated, and its newest letters are still exact', async () => {
	await store.sql(
		`INSERT INTO $schema.reliability_letters
			(subject, report, created_at, attempts, manual, queue, class, severity, reason, message, history)
		SELECT gen_random_uuid(), gen_random_uuid(), now() - interval '1 hour' * CASE
			WHEN n <= 5000 THEN 200 WHEN n <= 25000 THEN 50 WHEN n < 32000 THEN 3 ELSE 0
		END, 1, false, 'q', 'transient', 'low', 'r', 'm', '[]' FROM generate_series(1, 32000) n`,
	);
	const hours = Object.fromEntries(
		(await letterArrivals(store.db)).map((row) => [row.hoursAgo, row]),
	);
	expect(Object.keys(hours)).toEqual(['0', '3', '50']);
	expect(hours[0]).toMatchObject({ count: 1, estimated: false });
	expect(hours[3]).toMatchObject({ count: 6999, estimated: false });
	expect(hours[50].estimated).toBe(true);
	expect(Math.abs(hours[50].count - 20_000)).toBeLessThan(30);
	expect(await letterGroups(store.db, ['pending'])).toMatchObject([{ count: 30_000, more: true }]);
});
