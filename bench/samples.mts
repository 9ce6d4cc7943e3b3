export interface Summary {
	median: number;
	min: number;
	max: number;
	samples: number[];
}

export function summarize(samples: number[]): Summary {
	const sorted = samples.toSorted((a, b) => a - b);
	const middle = (sorted.length - 1) / 2;
	const median = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
	return { median, min: sorted[0]!, max: sorted.at(-1)!, samples };
}

/**
 * Runs every contender once in each round, and returns each one's results. The order rotates, so
 * that nobody always pays for the garbage or the checkpoint that the same neighbour left.
 */
export async function interleave<Name extends string, Result>(
	rounds: number,
	contenders: Record<Name, () => Promise<Result>>,
) {
	const names = Object.keys(contenders) as Name[];
	const results = Object.fromEntries(names.map((name) => [name, [] as Result[]]));
	for (let round = 0; round < rounds; round++) {
		for (const at of names.keys()) {
			const name = names[(at + round) % names.length]!;
			results[name]!.push(await contenders[name]());
		}
	}
	return results as Record<Name, Result[]>;
}

/** Milliseconds. */
export async function timed(work: () => Promise<unknown>) {
	const started = performance.now();
	await work();
	return performance.now() - started;
}

/** Works through `jobs`, `width` at a time. */
export async function inParallel<T>(width: number, jobs: T[], work: (job: T) => Promise<unknown>) {
	const left = jobs.values();
	const worker = async () => {
		for (const job of left) await work(job);
	};
	await Promise.all(Array.from({ length: width }, worker));
}
