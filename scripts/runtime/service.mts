import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastLines, startChild, type ChildOptions } from './children.mts';
import { until } from './until.mts';

interface ServiceOptions extends ChildOptions {
	name: string;
	command: string;
	args: string[];
	/** The working folder, which also takes the log. */
	folder: string;
	isReady: () => Promise<boolean>;
	/** What asks for an orderly stop. */
	stopSignal?: NodeJS.Signals;
	beforeStart?: () => Promise<void>;
}

export type Service = Awaited<ReturnType<typeof startService>>;

/** Starts a server that can be stopped, killed and started again with the same port and data. */
export async function startService(options: ServiceOptions) {
	const { name, command, args, folder, isReady, stopSignal, beforeStart, ...rest } = options;
	const logFile = join(folder, 'output.log');
	const log = () => readFileSync(logFile, 'utf8');
	let current: ReturnType<typeof startChild> | undefined;

	async function end(signal: NodeJS.Signals) {
		current?.child.kill(signal);
		await current?.ended;
	}
	const kill = () => end(rest.fatalSignal ?? 'SIGKILL');
	const stop = () => end(stopSignal ?? 'SIGTERM');

	async function start() {
		if (!current) {
			await beforeStart?.();
			const output = openSync(logFile, 'a');
			current = startChild(command, args, {
				...rest,
				cwd: folder,
				stdio: ['ignore', output, output],
			});
			closeSync(output);
			void current.ended.then(() => (current = undefined));
		}
		try {
			const up = async () => !current || (await isReady());
			await until(`${name} to start`, up, { timeoutMs: 180_000 });
			if (!current) throw new Error(`${name} ended while starting`);
		} catch (cause) {
			await kill();
			throw new Error(`${name} did not start. Its log ends:\n${lastLines(log())}`, { cause });
		}
	}

	await start();
	return {
		/** Resolves when the server is ready. Does nothing more if it is running. */
		start,
		stop,
		kill,
		restart: () => stop().then(start),
		/** Everything that it has printed, over all its starts. */
		log,
		pid: () => current?.child.pid,
	};
}
