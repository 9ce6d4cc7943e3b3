import type { Row } from '../report.mts';
import { interleave, summarize } from '../samples.mts';
import type { Schema } from './seed.mts';

const SLOWDOWN_GOAL = 1.5;

export const SCHEMAS = ['small', 'large'] as const;

export type Samples = Record<Schema, number[]>;

export const slowdownOf = ({ small, large }: Samples) =>
	summarize(large).median / summarize(small).median;

/** Work that `counts` the letters must read them, so it has no goal. */
export function rowOf(work: string, samples: Samples, counts = false): Row {
	return {
		table: 'With 5 million keys and a million letters',
		Work: work,
		'Almost empty, ms': summarize(samples.small),
		'Large, ms': summarize(samples.large),
		'Times as slow': slowdownOf(samples),
		Met: counts ? undefined : slowdownOf(samples) <= SLOWDOWN_GOAL,
	};
}

/** Both stores in turn, after one run each that is not counted. */
export async function onBoth<T>(rounds: number, work: (schema: Schema) => Promise<T>) {
	const contenders = { small: () => work('small'), large: () => work('large') };
	await interleave(1, contenders);
	return interleave(rounds, contenders);
}
