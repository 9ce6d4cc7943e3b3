import type { CanvasResult } from './run.mts';

const MAX_DESCRIBED = 12;

function describeResult({ canvas, violations, requests, stored }: CanvasResult): string {
	const { nodes, connections, settings } = canvas.workflow;
	const describeNode = ({
		name,
		onError,
		parameters: { jsCode, mode },
	}: (typeof nodes)[number]) => {
		const targets = (connections[name]?.main ?? []).map(
			(output) => output?.map(({ node }) => node).join(' + ') || '-',
		);
		const details = [onError, mode, jsCode]
			.filter((each) => typeof each === 'string')
			.map((text) => text.slice(0, 110));
		return `${name}${details.length > 0 ? ` (${details.join(', ')})` : ''} > ${targets.join(' | ')}`;
	};
	const letters = stored.letters.map(
		(letter) =>
			`${letter.order?.id} ${letter.isOpen ? 'open' : 'closed'} ${letter.class} ${letter.reasons.join()}: ${letter.message.slice(0, 90)}`,
	);
	return [
		`Canvas ${canvas.number} (${[settings?.executionOrder, ...canvas.wiringFaults].join(', ')}): ${violations.join('; ')}`,
		...nodes.map(describeNode),
		`requests: ${requests.join('; ')}`,
		`keys: ${stored.keys.map(({ orderId, state }) => `${orderId} ${state}`).join('; ')}`,
		`letters: ${letters.join('; ')}`,
	].join('\n    ');
}

export function formatResults(results: CanvasResult[]): string {
	const count = (test: (result: CanvasResult) => boolean) => results.filter(test).length;
	const failed = results.filter(({ violations }) => violations.length > 0);
	const kinds = new Set(
		failed.flatMap(({ violations }) => violations.map((text) => text.split(':')[0]!)),
	);
	const rows: Array<[string, number]> = [
		['Canvases', results.length],
		['  with a wiring fault', count(({ canvas }) => canvas.wiringFaults.length > 0)],
		['  refused', count(({ isRefused }) => isRefused)],
		[
			'  refused without a wiring fault',
			count(({ isRefused, canvas }) => isRefused && canvas.wiringFaults.length === 0),
		],
		['  that must recover with no person', count(({ canvas }) => canvas.mustRecover)],
		['Requests to the vendor', results.reduce((sum, { requests }) => sum + requests.length, 0)],
		['Canvases with a violation', failed.length],
		...[...kinds].map((kind): [string, number] => [
			`  ${kind}`,
			count(({ violations }) => violations.some((text) => text.startsWith(kind))),
		]),
	];
	const smallest = failed.toSorted(
		(a, b) => a.canvas.workflow.nodes.length - b.canvas.workflow.nodes.length,
	);
	const table = rows.map(([label, value]) => `${label.padEnd(40)}${String(value).padStart(7)}`);
	return [...smallest.slice(0, MAX_DESCRIBED).map(describeResult), table.join('\n')].join('\n\n');
}
