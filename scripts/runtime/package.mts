import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run, scratchFolder } from './children.mts';
import { step } from './progress.mts';
import { ROOT, readJson } from './project.mts';

interface Manifest extends Record<string, unknown> {
	name: string;
	version: string;
}

const INSTALLER_FLAGS = [
	'--audit=false',
	'--fund=false',
	'--bin-links=false',
	'--install-strategy=shallow',
	'--ignore-scripts=true',
	'--package-lock=false',
];

/** Builds and packs the package in `source`, and returns the tarball's path. */
export async function packPackage(source = ROOT) {
	const packed = scratchFolder('tarball');
	// Packing builds, through "prepare", even where the user's npm has scripts turned off.
	await run('npm', ['pack', '--ignore-scripts=false', '--pack-destination', packed], {
		cwd: source,
	});
	const [tarball] = await readdir(packed);
	return join(packed, tarball!);
}

/**
 * Builds and packs the package in `source`, then installs the tarball by the steps of n8n's
 * Community Nodes installer. Returns a folder to use as `.n8n/nodes`.
 */
export function installPackage(source = ROOT) {
	return step('Building, packing and installing the package', async () => {
		const tarball = await packPackage(source);
		const { name, version } = readJson<Manifest>(source, 'package.json');
		const nodes = scratchFolder('nodes');
		const target = join(nodes, 'node_modules', name);
		await mkdir(target, { recursive: true });
		await run('tar', ['-xzf', tarball, '-C', target, '--strip-components=1']);

		const { devDependencies, peerDependencies, optionalDependencies, ...manifest } =
			readJson<Manifest>(target, 'package.json');
		await writeFile(join(target, 'package.json'), JSON.stringify(manifest, null, 2));
		await run('npm', ['install', ...INSTALLER_FLAGS], { cwd: target });

		const list = { name: 'installed-nodes', private: true, dependencies: { [name]: version } };
		await writeFile(join(nodes, 'package.json'), JSON.stringify(list, null, 2));
		return nodes;
	});
}

/** Installs a tarball or a git URL as docs/install.md does. Returns a folder to use as `.n8n/nodes`. */
export async function installWithNpm(spec: string) {
	const nodes = scratchFolder('nodes');
	await run('npm', ['install', '--prefix', '.', '--audit=false', '--fund=false', spec], {
		cwd: nodes,
	});
	return nodes;
}
