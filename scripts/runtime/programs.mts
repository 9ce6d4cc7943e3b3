import { chownSync, existsSync, globSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { removeAtExit, run, scratchFolder } from './children.mts';
import { step } from './progress.mts';

interface Program {
	/** Its names on the PATH. */
	names: string[];
	/** Where packages put it outside the PATH. */
	elsewhere?: string[];
	apt: string;
	brew: string;
}

const PROGRAMS = {
	postgres: {
		names: ['postgres'],
		elsewhere: [
			'/usr/lib/postgresql/*/bin/postgres',
			'/usr/pgsql-*/bin/postgres',
			'/{opt/homebrew,usr/local}/opt/postgresql*/bin/postgres',
		],
		apt: 'postgresql',
		brew: 'postgresql',
	},
	redis: { names: ['redis-server', 'valkey-server'], apt: 'redis-server', brew: 'redis' },
	pgbouncer: {
		names: ['pgbouncer'],
		elsewhere: ['/usr/sbin/pgbouncer'],
		apt: 'pgbouncer',
		brew: 'pgbouncer',
	},
	chromium: {
		names: ['chromium', 'chromium-browser', 'google-chrome'],
		elsewhere: ['/Applications/{Chromium,Google Chrome}.app/Contents/MacOS/*'],
		apt: 'chromium',
		brew: 'google-chrome',
	},
	openssl: { names: ['openssl'], apt: 'openssl', brew: 'openssl' },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;

const isRoot = process.getuid?.() === 0;
const newestFirst = (a: string, b: string) => b.localeCompare(a, 'en', { numeric: true });

function onPath(name: string) {
	const folders = process.env.PATH?.split(delimiter) ?? [];
	return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

function find(name: ProgramName) {
	const { names, elsewhere = [] }: Program = PROGRAMS[name];
	return names.map(onPath).find(Boolean) ?? globSync(elsewhere).sort(newestFirst)[0];
}

async function installWithApt(packages: string[]) {
	// Debian starts a server as soon as it is installed, unless this file forbids it.
	const policy = '/usr/sbin/policy-rc.d';
	await using undo = new AsyncDisposableStack();
	if (!existsSync(policy)) {
		undo.defer(() => rm(policy, { force: true }));
		removeAtExit(policy);
		writeFileSync(policy, '#!/bin/sh\nexit 101\n', { mode: 0o755 });
	}
	const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
	const install = ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300'];
	await run('apt-get', ['update'], { env });
	await run('apt-get', [...install, ...packages], { env });
}

/** Installs those that are missing if it may, and otherwise throws the one command to run. */
export async function requirePrograms(...names: ProgramName[]) {
	const missing = names.filter((name) => !find(name));
	if (missing.length === 0) return;
	const packages = (manager: 'apt' | 'brew') => missing.map((name) => PROGRAMS[name][manager]);
	const hasApt = onPath('apt-get');
	if (hasApt && isRoot) {
		await step(`Installing ${packages('apt').join(', ')}`, () => installWithApt(packages('apt')));
		return;
	}
	let advice = "Install them with your system's package manager.";
	if (hasApt) advice = `Run: sudo apt-get install ${packages('apt').join(' ')}`;
	else if (onPath('brew')) advice = `Run: brew install ${packages('brew').join(' ')}`;
	throw new Error(`Programs are missing: ${missing.join(', ')}. ${advice}`);
}

/** The full path of a program. */
export async function program(name: ProgramName) {
	await requirePrograms(name);
	return find(name)!;
}

/** The full path of one of Postgres's own programs, such as `pg_dump`, of the server's version. */
export async function postgresProgram(name: string) {
	return join(dirname(realpathSync(await program('postgres'))), name);
}

const NOBODY = 65534;

/** A scratch folder for a server that refuses to run as root, and the user to run it as. */
export function unprivilegedFolder(name: string) {
	const folder = scratchFolder(name);
	const user = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
	const own = (path: string) => isRoot && chownSync(path, NOBODY, NOBODY);
	own(folder);
	return {
		folder,
		user,
		write: (file: string, text: string) => {
			const path = join(folder, file);
			writeFileSync(path, text, { mode: 0o600 });
			own(path);
			return path;
		},
	};
}
