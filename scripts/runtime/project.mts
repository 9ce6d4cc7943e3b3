// The entry files load this before any dependency is installed, so it imports none.
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { run } from './children.mts';
import { step } from './progress.mts';

export const ROOT = resolve(import.meta.dirname, '../..');

export const readJson = <T,>(...path: string[]) =>
	JSON.parse(readFileSync(join(...path), 'utf8')) as T;

type Lockfile = { packages: Record<string, { version?: string; optional?: boolean }> };

function dependenciesMatchLockfile() {
	// npm writes this file last, so a half-finished install has none.
	const record = join(ROOT, 'node_modules', '.package-lock.json');
	if (!existsSync(record)) return false;
	// A linked folder belongs to another checkout, and "npm ci" would empty it.
	if (lstatSync(join(ROOT, 'node_modules')).isSymbolicLink()) return true;
	const installed = readJson<Lockfile>(record).packages;
	return Object.entries(readJson<Lockfile>(ROOT, 'package-lock.json').packages).every(
		([path, { version, optional }]) => !path || optional || installed[path]?.version === version,
	);
}

export async function installDependencies() {
	if (dependenciesMatchLockfile()) return;
	await step('Installing dependencies (about a minute)', () =>
		run('npm', ['ci', '--include=dev', '--ignore-scripts'], { cwd: ROOT }),
	);
}
