/** Runs a command's work and exits with the code that it returns. A failure prints its message. */
export async function command(work: () => Promise<number>) {
	try {
		process.exit(await work());
	} catch (error) {
		console.error(`\n${error instanceof Error ? error.message : String(error)}`);
		process.exit(1);
	}
}
