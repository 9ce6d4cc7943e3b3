import { expect, onTestFinished, test, vi } from 'vitest';
import { Replayer } from '../../nodes/DeadLetterTrigger/replayer.ts';
import { orders } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';

const store = useDatabase();

test.each([
	[true, 0],
	[false, 1],
])(
	'a replay whose end is never reported (behind a Claim: %s) is renewed %i times',
	async (guarded, times) => {
		const nodes = [
			node('Write', 'deadLetterWrite', { queue: 'charge' }),
			node('Ask', 'deadLetterQueue', { operation: 'replay', didNotHappen: true }),
		];
		await run({ nodes, input: orders(1), credentials: store.credentials });
		vi.useFakeTimers({ toFake: ['setInterval'] });
		onTestFinished(() => vi.useRealTimers());
		const context = {
			emit() {},
			helpers: { createDeferredPromise: () => Promise.withResolvers() },
		};
		const settings = { queue: 'charge', batchSize: 25, perMinute: 1500, guarded, webhooks: [] };
		expect(await new Replayer(context, store.db, settings).send('due')).toMatchObject({ count: 1 });

		const queries = vi.spyOn(store.db, 'query');
		vi.advanceTimersByTime(15_000);
		expect(queries.mock.calls.filter(([text]) => text.includes('SET lease_until'))).toHaveLength(
			times,
		);
		await Promise.all(queries.mock.results.map(({ value }) => value));
	},
);
