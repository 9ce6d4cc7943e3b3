import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { vendor } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';

const store = useDatabase();
const shapes = JSON.parse(
	readFileSync(new URL('../../../shared/data/n8n-shapes.json', import.meta.url)),
);
const failures = shapes.filter(
	({ name, item }) =>
		item &&
		/^(errorOutput|continue|errorTrigger)\//.test(name) &&
		!/wholeNodeThrow|httpFullNever_badjson/.test(name),
);

// Model-labelled, from the way each shape was provoked. The first match counts.
const CLASSES = [
	[/JsonFormat_503/, 'unknown'],
	[/401|429|503|[rR]efused|deadlock|middleFails|retried|poll/, 'transient'],
	[/422|404|pg_|postgres|badRequestJson|inputHasError/, 'permanent'],
	[/reset|hangup|[tT]imeout|midbody|badjson|200err|code|sub|stopAndError|crashed/, 'unknown'],
];

test.each(failures.map((shape) => [shape.name, shape]))(
	'%s gets its class and leaks nothing',
	async (name, { item }) => {
		const expected = CLASSES.find(([pattern]) => pattern.test(name))[1];
		const nodes = [
			node('Backoff', 'backoffWait', { maxRetries: 0 }),
			node('Record', 'circuitBreaker', { operation: 'record', circuit: 'vendor' }),
			node('Write', 'deadLetterWrite'),
		];
		const result = await run({
			nodes: [...nodes, vendor().node],
			wires: [
				...nodes.map((each) => `Start > ${each.name}`),
				'Backoff > Charge',
				'Charge:1 > Backoff',
			],
			input: [item.json],
			credentials: store.credentials,
		});

		expect(result.error).toBeUndefined();
		expect(result.json('Backoff', 1)[0].failure.class).toBe(expected);
		expect(await store.rows('letters')).toHaveLength(1);
		const { Start, ...ours } = result.runData;
		expect(
			JSON.stringify([ours, await store.rows('letters'), await store.rows('circuits')]),
		).not.toMatch(/FAKE-/);
	},
);
