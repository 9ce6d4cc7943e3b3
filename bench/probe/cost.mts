import { GCProfiler, getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import sumBy from 'lodash/sumBy.js';

setFlagsFromString('--expose-gc');
export const collectGarbage = runInNewContext('gc') as () => void;

export interface Cost {
	ms: number;
	/** The longest time for which nothing else could run, V8's collections included. */
	pauseMs: number;
	/** All that was put on the JavaScript heap, garbage included. */
	allocatedMb: number;
	/** The most that the heap held above its start. */
	peakMb: number;
}

export async function probe<T>(work: () => Promise<T>): Promise<[T, Cost]> {
	const profiler = new GCProfiler();
	profiler.start();
	const before = getHeapStatistics();
	const started = performance.now();
	const ticks = [started];
	const tick = () => ticks.push(performance.now());
	const ticker = setInterval(tick, 1);
	const result = await work().finally(() => clearInterval(ticker));
	tick();
	const after = getHeapStatistics();
	// The heap is at its fullest just before a collection, or at the end.
	const peaks = profiler.stop().statistics.map((gc) => gc.beforeGC.heapStatistics.usedHeapSize);
	const gaps = ticks.slice(1).map((to, at) => to - ticks[at]!);
	const cost = {
		ms: ticks.at(-1)! - started,
		pauseMs: Math.max(...gaps),
		allocatedMb: (after.total_allocated_bytes - before.total_allocated_bytes) / 1e6,
		peakMb: (Math.max(after.used_heap_size, ...peaks) - before.used_heap_size) / 1e6,
	};
	return [result, cost];
}

/** What a node cost over all its runs. */
export function totalOf(costs: Cost[]): Cost {
	const most = (figure: keyof Cost) => Math.max(...costs.map((cost) => cost[figure]));
	return {
		ms: sumBy(costs, 'ms'),
		pauseMs: most('pauseMs'),
		allocatedMb: sumBy(costs, 'allocatedMb'),
		peakMb: most('peakMb'),
	};
}
