// npm run chaos [-- --seed 1 --orders 5000 --kills 20 --vendor both --evidence FOLDER]
// This runs before any dependency is installed, so the harness is imported afterwards.
import { parseArgs } from 'node:util';
import { parseInteger } from './runtime/arguments.mts';
import { command } from './runtime/command.mts';
import { requirePrograms } from './runtime/programs.mts';
import { installDependencies } from './runtime/project.mts';

const VENDORS = new Map([
	['both', [true, false]],
	['honours-keys', [true]],
	['ignores-keys', [false]],
]);

await command(async () => {
	const { values } = parseArgs({
		options: {
			seed: { type: 'string', default: '1' },
			orders: { type: 'string', default: '5000' },
			kills: { type: 'string', default: '20' },
			vendor: { type: 'string', default: 'both' },
			evidence: { type: 'string' },
		},
	});
	const honoursKeys = VENDORS.get(values.vendor.trim().toLowerCase());
	if (!honoursKeys) throw new Error(`--vendor takes one of ${[...VENDORS.keys()].join(', ')}`);
	const orders = parseInteger('orders', values.orders, 50, 100_000);
	const options = {
		seed: parseInteger('seed', values.seed, 0, Number.MAX_SAFE_INTEGER),
		orders,
		kills: parseInteger('kills', values.kills, 0, Math.floor(orders / 25)),
		honoursKeys,
		evidenceFolder: values.evidence,
	};

	await requirePrograms('postgres', 'redis');
	await installDependencies();
	const { installPackage } = await import('./runtime/package.mts');
	const { runChaos } = await import('./chaos/run.mts');
	const { formatOutcome } = await import('./chaos/report.mts');
	const outcome = await runChaos({ ...options, nodesFolder: await installPackage() });
	console.log(`\n${formatOutcome(outcome)}`);
	return outcome.verdicts.every(({ held }) => held) ? 0 : 1;
});
