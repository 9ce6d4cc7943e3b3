/** Where `evaluateDag` keeps its results. A Map is one. */
export interface ResultCache<Vertex, Result> {
	get(vertex: Vertex): Result | undefined;
	set(vertex: Vertex, result: Result): unknown;
}

/**
 * Computes a result for `root` after those of all its dependencies, each once. It does not recurse,
 * because a loop over pages makes an item's lineage thousands of steps long.
 */
export function evaluateDag<Vertex, Result>(
	root: Vertex,
	cache: ResultCache<Vertex, Result>,
	getDependencies: (vertex: Vertex) => readonly Vertex[],
	compute: (vertex: Vertex) => Result,
): Result {
	const stack = [root];
	while (stack.length > 0) {
		const vertex = stack.at(-1)!;
		const { length } = stack;
		if (cache.get(vertex) === undefined) {
			for (const dependency of getDependencies(vertex)) {
				if (cache.get(dependency) === undefined) stack.push(dependency);
			}
			if (stack.length > length) continue;
			cache.set(vertex, compute(vertex));
		}
		stack.pop();
	}
	return cache.get(root)!;
}
