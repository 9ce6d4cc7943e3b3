import { expect, test } from 'vitest';
import { run } from '../../scripts/runtime/children.mts';
import { ROOT } from '../../scripts/runtime/project.mts';

test(
	'npm start -- --exit keeps the promise on PGlite and prints the tally last',
	{ timeout: 600_000 },
	async () => {
		const env = { ...process.env, DATABASE_URL: '' };
		const output = await run('npm', ['start', '--silent', '--', '--exit'], { cwd: ROOT, env });

		expect(output).toMatch(/^Editor +http:\/\/127\.0\.0\.1:\d+\S*\n +login +\S+ \/ \S+$/m);
		expect(output).toMatch(/Charged once +37\n +Declined, kept as dead letters +3\n/);
		expect(output.trimEnd().split('\n').at(-1)).toMatch(/^The promise held/);
	},
);
