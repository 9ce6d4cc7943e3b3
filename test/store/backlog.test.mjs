import { expect, test } from 'vitest';
import { checkedPayload } from '../../lib/policy/payload.ts';
import { claimKeys } from '../../lib/store/claims.ts';
import { confirmKeys } from '../../lib/store/confirmations.ts';
import { pagesOfLetters, queueStatistics } from '../../lib/store/letters.ts';
import { leaseLetters } from '../../lib/store/replays.ts';
import { useDatabase } from '../support/database.mjs';

const store = useDatabase();
const COUNT = 100_000;

test(
	'a backlog of 100,000 letters lists, counts and drains in pages, oldest first',
	{ timeout: 240_000 },
	async () => {
		await store.sql(
			`INSERT INTO $schema.reliability_letters
			(subject, report, queue, class, severity, reason, message, attempts, manual, history, payload, next_try_at)
		SELECT gen_random_uuid(), gen_random_uuid(), 'charge', 'transient', 'low', 'unavailable', '', 1, false, '[]',
			json_build_object('id', n), now()
		FROM generate_series(1, $1) n`,
			[COUNT],
		);
		expect(await queueStatistics(store.db)).toMatchObject([{ pending: COUNT }]);
		const sizes = [];
		for await (const page of pagesOfLetters(store.db, {}, { limit: Infinity, content: 'payload' }))
			sizes.push(page.length);
		expect([Math.max(...sizes), sizes.reduce((a, b) => a + b)]).toEqual([1000, COUNT]);

		let drained = 0;
		for (;;) {
			const token = crypto.randomUUID();
			const letters = await leaseLetters(store.db, { queue: 'charge' }, 2000, {
				token,
				seconds: 45,
				guarded: true,
			});
			if (letters.length === 0) break;
			expect([letters[0].id, letters.length]).toEqual([drained + 1, 2000]);
			const claims = letters.map(({ id, payload }) => ({
				key: { id: crypto.randomUUID(), scope: 'charge' },
				item: checkedPayload(payload),
				letterId: id,
				adoptsLetter: true,
				leaseSeconds: 900,
				retentionSeconds: 900,
			}));
			await claimKeys(store.db, claims, { token, origin: { manual: false }, confirm: false });
			await confirmKeys(
				store.db,
				claims.map(({ key }) => ({ id: key.id, token })),
				'test',
			);
			drained += letters.length;
		}
		expect(await queueStatistics(store.db)).toMatchObject([
			{ pending: 0, inProgress: 0, resolved: COUNT },
		]);
		expect(await store.sql('SELECT count(*)::int FROM $schema.reliability_keys')).toEqual([
			{ count: COUNT },
		]);
	},
);
