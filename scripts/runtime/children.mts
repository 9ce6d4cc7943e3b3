import { spawn, type SpawnOptions } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import type { Entry } from './reaper.mts';

let reaper: Writable | undefined;

function tellReaper(entry: Entry) {
	if (!reaper) {
		const child = spawn(process.execPath, [join(import.meta.dirname, 'reaper.mts')], {
			detached: true,
			stdio: ['pipe', 'ignore', 'ignore'],
		});
		child.unref();
		reaper = child.stdin;
	}
	reaper.write(`${JSON.stringify(entry)}\n`);
}

export const removeAtExit = (path: string) => tellReaper({ path });

/** A new folder that is removed when this process ends. */
export function scratchFolder(name: string, parent = tmpdir()) {
	const folder = mkdtempSync(join(parent, `reliability-${name}-`));
	removeAtExit(folder);
	return folder;
}

export interface ChildOptions extends SpawnOptions {
	/** What ends the child at once. Postgres needs SIGQUIT to take its backends with it. */
	fatalSignal?: NodeJS.Signals;
}

/** Starts a program in a process group of its own, which ends when this process does. */
export function startChild(command: string, args: string[], options: ChildOptions = {}) {
	const { fatalSignal = 'SIGKILL', ...rest } = options;
	const child = spawn(command, args, { ...rest, detached: true });
	const group = child.pid;
	if (group) tellReaper({ group, signal: fatalSignal });

	const ended = new Promise<string | number>((resolve) => {
		child.once('error', (error) => resolve(error.message));
		child.once('exit', (code, signal) => {
			try {
				process.kill(-group!, 'SIGKILL');
			} catch {
				// It left no process of its own behind.
			}
			tellReaper({ ended: group! });
			resolve(code ?? signal!);
		});
	});
	return { child, ended };
}

/** Runs a program to its end and returns what it printed. A failure throws, with the last lines. */
export async function run(command: string, args: string[], options: ChildOptions = {}) {
	const { child, ended } = startChild(command, args, {
		stdio: ['ignore', 'pipe', 'pipe'],
		...options,
	});
	let output = '';
	for (const stream of [child.stdout, child.stderr]) {
		stream?.setEncoding('utf8').on('data', (text: string) => (output += text));
	}
	const [result] = await Promise.all([ended, new Promise((done) => child.once('close', done))]);
	if (result !== 0) {
		throw new Error(`"${[command, ...args].join(' ')}" failed (${result})\n${lastLines(output)}`);
	}
	return output;
}

export const lastLines = (text: string) => text.trimEnd().split('\n').slice(-30).join('\n');
