// Prints the last line of .ci/run. Arguments: the folder of vitest's JSON reports, each named
// after its check, then the names of the checks that failed.
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { readJson } from './runtime/project.mts';

const [folder = '', ...failedChecks] = process.argv.slice(2);
const failures = new Map(failedChecks.map((check) => [check, 1]));
let passed = 0;

for (const file of readdirSync(folder)) {
	const report = readJson<{ numPassedTests: number; numFailedTests: number }>(folder, file);
	passed += report.numPassedTests;
	if (report.numFailedTests > 0) failures.set(basename(file, '.json'), report.numFailedTests);
}

const failed = failures.values().reduce((sum, count) => sum + count, 0);
if (failed > 0) console.log(`Failed checks: ${[...failures.keys()].join(', ')}`);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
