/** Names a slow step, and shows every ten seconds that it is still going. */
export async function step<T>(label: string, work: () => Promise<T>): Promise<T> {
	const started = performance.now();
	console.log(`${label} ...`);
	const ticker = setInterval(() => {
		console.log(`  still going, ${Math.round((performance.now() - started) / 1000)} s`);
	}, 10_000);
	try {
		return await work();
	} finally {
		clearInterval(ticker);
	}
}
