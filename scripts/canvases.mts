// npm run canvases [-- --seed 1 --count 5000 --first 0 --source DIRECTORY]
// This runs before any dependency is installed, so the harness is imported afterwards.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { parseInteger } from './runtime/arguments.mts';
import { command } from './runtime/command.mts';
import { requirePrograms } from './runtime/programs.mts';
import { ROOT, installDependencies } from './runtime/project.mts';

await command(async () => {
	const { values } = parseArgs({
		options: {
			seed: { type: 'string', default: '1' },
			count: { type: 'string', default: '5000' },
			first: { type: 'string', default: '0' },
			source: { type: 'string', default: ROOT },
		},
	});
	const options = {
		seed: parseInteger('seed', values.seed, 0, Number.MAX_SAFE_INTEGER),
		count: parseInteger('count', values.count, 1, 1_000_000),
		first: parseInteger('first', values.first, 0, 1_000_000),
	};

	await requirePrograms('postgres');
	await installDependencies();
	const { installPackage } = await import('./runtime/package.mts');
	const { runCanvases } = await import('./canvases/run.mts');
	const { formatResults } = await import('./canvases/report.mts');
	const results = await runCanvases({
		...options,
		nodesFolder: await installPackage(resolve(values.source)),
	});
	console.log(`\n${formatResults(results)}`);
	return results.some(({ violations }) => violations.length > 0) ? 1 : 0;
});
