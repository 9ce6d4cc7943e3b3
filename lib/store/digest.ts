import type { ErrorReport } from '../policy/error-report.ts';
import type { DigestFacts } from '../policy/incident.ts';
import type { Database } from './database.ts';
import { queueStatistics } from './letters.ts';

const LISTED = 10;

/**
 * Moves the held errors and the letter counts into the digest of `day`, unless another watchdog has.
 * A digest with nothing to tell is not sent.
 */
export async function writeDigest(db: Database, watchdogId: string, day: string): Promise<void> {
	const { schema } = db;
	const queues = (await queueStatistics(db))
		.map(({ queue, pending, inProgress, waitingForPerson }) => ({
			queue,
			open: pending + inProgress,
			waitingForPerson,
		}))
		.filter(({ open }) => open > 0)
		.sort((a, b) => b.open - a.open);

	await db.transaction(async (tx) => {
		const [digest] = await tx.query<{ id: string }>(
			`WITH done AS (UPDATE ${schema}.reliability_watchdogs SET digested_at = now() WHERE id = $1)
			INSERT INTO ${schema}.reliability_incidents (kind, subject, problem, facts, closed_at, recovers)
			VALUES ('digest', $2, 'daily', '{}', now(), false) ON CONFLICT DO NOTHING RETURNING id`,
			[watchdogId, day],
		);
		if (!digest) return;
		const largest = await tx.query<{
			latest: ErrorReport;
			held: number;
			all: number;
			groups: number;
		}>(
			`WITH taken AS (
				SELECT id, held, latest FROM ${schema}.reliability_error_groups WHERE held > 0 ORDER BY id FOR UPDATE
			), cleared AS (
				UPDATE ${schema}.reliability_error_groups SET held = 0 WHERE id IN (SELECT id FROM taken)
			)
			SELECT latest, held::float8, (sum(held) OVER ())::float8 AS all, (count(*) OVER ())::int AS groups
			FROM taken ORDER BY held DESC LIMIT ${LISTED}`,
		);
		const facts: DigestFacts = {
			held: largest[0]?.all ?? 0,
			groups: largest[0]?.groups ?? 0,
			largest: largest.map(({ latest, held }) => ({ ...latest, held })),
			queues: queues.slice(0, LISTED),
			moreQueues: Math.max(queues.length - LISTED, 0),
		};
		await tx.query(
			`UPDATE ${schema}.reliability_incidents SET facts = $2, notice_at = CASE WHEN $3 THEN now() END WHERE id = $1`,
			[digest.id, facts, largest.length + queues.length > 0],
		);
	});
}
