// npm test [-- --quick] [-- vitest's own arguments]
// This runs before any dependency is installed, so neither it nor its imports may need one.
import { join } from 'node:path';
import { startChild } from './runtime/children.mts';
import { command } from './runtime/command.mts';
import { installN8n } from './runtime/n8n-install.mts';
import { requirePrograms } from './runtime/programs.mts';
import { ROOT, installDependencies } from './runtime/project.mts';

await command(async () => {
	const quick = process.argv.includes('--quick');
	const forwarded = process.argv.slice(2).filter((argument) => argument !== '--quick');

	const forN8n = quick ? [] : (['redis', 'chromium'] as const);
	await requirePrograms('postgres', 'pgbouncer', 'openssl', ...forN8n);
	await installDependencies();
	if (!quick) await installN8n();

	// test/shared reads data that is not in this repository.
	const skipped = quick ? ['shared', 'e2e'] : ['shared'];
	const vitest = join(ROOT, 'node_modules', 'vitest', 'vitest.mjs');
	const { ended } = startChild(
		process.execPath,
		[vitest, 'run', ...skipped.map((suite) => `--exclude=test/${suite}/**`), ...forwarded],
		{ cwd: ROOT, stdio: ['ignore', 'inherit', 'inherit'] },
	);
	return (await ended) === 0 ? 0 : 1;
});
