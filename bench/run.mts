import { parseArgs } from 'node:util';
import { command } from '../scripts/runtime/command.mts';
import { installDependencies } from '../scripts/runtime/project.mts';

await command(async () => {
	const { values, positionals } = parseArgs({
		allowPositionals: true,
		options: {
			rounds: { type: 'string' },
			json: { type: 'string' },
			package: { type: 'string' },
		},
	});
	await installDependencies();
	const { runBench } = await import('./bench.mts');
	await runBench(positionals, values);
	return 0;
});
