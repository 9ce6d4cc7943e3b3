import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { copyFile, mkdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { run, scratchFolder } from './children.mts';
import { step } from './progress.mts';
import { ROOT, readJson } from './project.mts';

const PINNED = join(ROOT, 'scripts', 'n8n');

/** Installs the pinned n8n unless the user's cache has it, and returns the path of its program. */
export async function installN8n() {
	const version = readJson<{ dependencies: { n8n: string } }>(PINNED, 'package.json').dependencies
		.n8n;
	const lockHash = createHash('sha256')
		.update(readFileSync(join(PINNED, 'package-lock.json')))
		.digest('hex')
		.slice(0, 12);
	const cache = join(
		process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
		'n8n-nodes-reliability',
	);
	const folder = join(cache, `n8n-${version}-${process.platform}-${process.arch}-${lockHash}`);
	const program = join(folder, 'node_modules', 'n8n', 'bin', 'n8n');
	if (existsSync(program)) return program;

	await step(`Installing n8n ${version} in ${cache} (once: a few minutes, 2.7 GB)`, async () => {
		// The folder gets its name only when it is complete, so nobody uses half an install.
		await mkdir(cache, { recursive: true });
		const draft = scratchFolder('draft', cache);
		for (const file of ['package.json', 'package-lock.json']) {
			await copyFile(join(PINNED, file), join(draft, file));
		}
		await run('npm', ['ci', '--ignore-scripts', '--audit=false', '--fund=false'], { cwd: draft });
		try {
			await rename(draft, folder);
		} catch (error) {
			// Another run may have finished first, with the same contents.
			if (!existsSync(program)) throw error;
		}
	});
	return program;
}
