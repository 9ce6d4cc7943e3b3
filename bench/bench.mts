import { writeFile } from 'node:fs/promises';
import { inspect } from 'node:util';
import { step } from '../scripts/runtime/progress.mts';
import { contention } from './engine/contention.mts';
import { describeMachine } from './machine.mts';
import { tablesOf, type Row } from './report.mts';
import { startRig, type Section } from './rig.mts';
import { batches } from './server/batches.mts';
import { drain } from './server/drain.mts';
import { loading } from './server/loading.mts';
import { orders } from './server/orders.mts';
import { scaling } from './server/scaling.mts';
import { sustained } from './server/sustained.mts';
import { store } from './store/sections.mts';

const SECTIONS: Section[] = [
	...batches,
	...orders,
	drain,
	...scaling,
	contention,
	loading,
	sustained,
	...store,
];

/** A name also selects the sections that begin with it and a colon. No name selects all. */
function select(names: string[]) {
	const matches = ({ name }: Section, given: string) => `${name}:`.startsWith(`${given}:`);
	const unknown = names.find((given) => !SECTIONS.some((section) => matches(section, given)));
	if (unknown !== undefined) {
		const known = SECTIONS.map(({ name }) => name).join(', ');
		throw new Error(`There is no section "${unknown}". Choose from: ${known}`);
	}
	return SECTIONS.filter(
		(section) => names.length === 0 || names.some((given) => matches(section, given)),
	);
}

/** Measures and prints. A wrong result throws; a missed goal is only reported. */
export async function runBench(
	names: string[],
	options: { rounds?: string; json?: string; package?: string },
) {
	const sections = select(names);
	const rounds = options.rounds === undefined ? undefined : Number(options.rounds);
	if (rounds !== undefined && !(Number.isInteger(rounds) && rounds > 0)) {
		throw new Error(`--rounds takes a whole number above 0, not "${options.rounds}"`);
	}
	const rig = await startRig({ rounds, source: options.package });
	const machine = await describeMachine(rig);

	const rows: Row[] = [];
	const failed: string[] = [];
	const json = () => JSON.stringify({ machine, rows, failed });
	for (const section of sections) {
		const started = performance.now();
		try {
			rows.push(...(await step(section.name, () => section.measure(rig))));
		} catch (error) {
			// One wrong result must not cost the figures of the other sections.
			console.error(`${section.name} failed: ${inspect(error, { depth: 0 }).slice(0, 2000)}`);
			failed.push(section.name);
		}
		console.log(`  ${Math.round((performance.now() - started) / 1000)} s`);
		if (options.json) await writeFile(options.json, `${json()}\n`);
	}
	console.log(`\n${Object.values(machine).join('; ')}\n\n${tablesOf(rows)}`);
	if (!options.json) console.log(`\n${json()}`);
	if (failed.length > 0) throw new Error(`These sections failed: ${failed.join(', ')}`);
}
