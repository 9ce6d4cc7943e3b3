import { expect, test } from 'vitest';
import { endReplay, leaseLetters, recoverExpiredReplays } from '../../lib/store/replays.ts';
import { useDatabase } from '../support/database.mjs';

const store = useDatabase();

const writeLetter = () =>
	store.sql(`INSERT INTO $schema.reliability_letters
		(subject, report, queue, class, severity, reason, message, attempts, manual, history, payload, next_try_at)
	VALUES (gen_random_uuid(), gen_random_uuid(), 'charge', 'transient', 'low', 'unavailable', '', 1, false, '[]', '{}', now())`);

async function lease(guarded = true) {
	const token = crypto.randomUUID();
	const [{ id }] = await leaseLetters(store.db, { queue: 'charge' }, 1, {
		token,
		seconds: 45,
		guarded,
	});
	return { id, token };
}

/** The letter's tries, and the minutes until it is due. Those minutes then pass. */
async function standing() {
	const [letter] = await store.sql(
		`SELECT tries, CASE WHEN next_try_at IS NOT NULL
			THEN greatest(0, round(extract(epoch FROM next_try_at - updated_at) / 60))::int END AS minutes
		FROM $schema.reliability_letters`,
	);
	await store.advance(letter.minutes * 60);
	return letter;
}

/** A replay that n8n never runs, as when its own database or its queue is down. */
async function loseReplay(guarded) {
	await lease(guarded);
	await store.advance(46);
	expect(await recoverExpiredReplays(store.db, 10)).toBe(1);
	return standing();
}

test('replays that never reach Claim use up no try, and slow down until a person is needed', async () => {
	await writeLetter();
	for (const minutes of [0, 1, 5, 30, 120, 360, null]) {
		expect(await loseReplay()).toEqual({ tries: 0, minutes });
	}
});

test('a replay that runs to its end starts the count of lost ones afresh', async () => {
	await writeLetter();
	await loseReplay();
	await loseReplay();
	const { id, token } = await lease();
	await endReplay(store.db, [id], token, false);
	expect(await standing()).toEqual({ tries: 1, minutes: 5 });
	expect(await loseReplay()).toEqual({ tries: 1, minutes: 0 });
});

test('without a Claim, a lost replay may have happened and waits for a person', async () => {
	await writeLetter();
	expect(await loseReplay(false)).toEqual({ tries: 1, minutes: null });
	expect(await store.rows('letters')).toMatchObject([{ class: 'unknown' }]);
});
