import type { Session } from './session.ts';

export const HOURS_IN_WEEK = 168;

export interface Arrivals {
	queue: string;
	/** 0 is the last 60 minutes. */
	hoursAgo: number;
	count: number;
	estimated: boolean;
}

const COUNTED = 10_000;
const SAMPLED = 2000;

/**
 * The letters written in each hour of the last week. The newest 10,000 are counted. If the week has
 * more, one ID is looked up in each of 2,000 equal stretches before them, and stands for its stretch.
 */
export async function letterArrivals(db: Session): Promise<Arrivals[]> {
	const letters = `${db.schema}.reliability_letters`;
	const week = `created_at > now() - interval '${HOURS_IN_WEEK} hours'`;
	return await db.query(
		`WITH newest AS (
			SELECT id, queue, created_at FROM ${letters} ORDER BY id DESC LIMIT ${COUNTED}
		), earlier AS (
			SELECT low, high, (high - low) / ${SAMPLED} + 1 AS stretch
			FROM (SELECT min(id) AS high FROM newest HAVING count(*) FILTER (WHERE ${week}) = ${COUNTED}) edge,
				(SELECT min(id) AS low FROM ${letters}) start
		), weighted AS (
			SELECT queue, created_at, 1 AS weight FROM newest
			UNION ALL
			SELECT queue, created_at, stretch FROM earlier, generate_series(0, ${SAMPLED - 1}) step, LATERAL (
				SELECT queue, created_at FROM ${letters}
				WHERE id = low + step * stretch + (hashint4(step) & 2147483647) % stretch AND id < high LIMIT 1
			) sample
		)
		SELECT queue, greatest(0, floor(date_part('epoch', now() - created_at) / 3600)) AS "hoursAgo",
			sum(weight)::float8 AS count, max(weight) > 1 AS estimated
		FROM weighted WHERE ${week} GROUP BY 1, 2`,
	);
}
