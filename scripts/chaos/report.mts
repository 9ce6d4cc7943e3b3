import { formatTally } from '../demo/tally.mts';
import type { Verdict } from './judge.mts';
import type { Outcome } from './run.mts';

function formatVerdict({ name, counts, breaches, unsettled }: Verdict) {
	const tally = formatTally([
		...Object.entries(counts).map(([label, count]) => ({ label, count })),
		...Object.entries(breaches).map(([label, ids]) => ({ label, count: ids.length, expected: 0 })),
		{ label: 'Claims and letters never settled', count: unsettled, expected: 0 },
	]);
	const examples = Object.entries(breaches)
		.filter(([, ids]) => ids.length > 0)
		.map(([label, ids]) => `${label}: ${ids.slice(0, 10).join(', ')}`);
	return [`Vendor: ${name}`, tally, ...examples].join('\n');
}

export function formatOutcome({ seed, seconds, faults, dropped, verdicts }: Outcome) {
	const inflicted = [...Map.groupBy(faults, ({ kind }) => kind)]
		.map(([kind, all]) => `  ${kind}: ${all.length}`)
		.sort();
	const summary = [`Seed ${seed}, ${seconds} s`, ...inflicted, `  connections dropped: ${dropped}`];
	return [summary.join('\n'), ...verdicts.map(formatVerdict)].join('\n\n');
}
