// npm start [-- --exit]
// This runs before any dependency is installed, so the demo is imported afterwards.
import { parseArgs } from 'node:util';
import { command } from './runtime/command.mts';
import { installDependencies } from './runtime/project.mts';

await command(async () => {
	const { values } = parseArgs({ options: { exit: { type: 'boolean', default: false } } });
	await installDependencies();
	const { runDemo } = await import('./demo/demo.mts');
	return runDemo(values);
});
