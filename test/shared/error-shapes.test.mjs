import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { node, run } from '../support/engine.mjs';

const shapes = JSON.parse(
	readFileSync(new URL('../../../shared/data/n8n-shapes.json', import.meta.url)),
);
const failures = shapes.filter(({ name, item }) => /^(error|continue)/.test(name) && item);

test.each(failures)('Error Report describes $name without its secrets', async ({ name, item }) => {
	const nodes = [
		node('Report', 'errorReport', { options: { includeDetails: true } }, { credentials: {} }),
	];
	const alerts = (await run({ nodes, input: [item.json] })).json('Report');
	expect(alerts).toMatchObject([
		{ subject: expect.stringContaining('failed'), retry: { safe: false } },
	]);
	expect(JSON.stringify(alerts)).not.toMatch(/FAKE-|Test Person/);
	if (!name.startsWith('errorTrigger')) return;
	const { workflow, execution } = item.json;
	expect(alerts[0]).toMatchObject({
		workflowName: workflow.name,
		node: execution?.lastNodeExecuted ?? null,
		executionUrl: execution?.url ?? null,
	});
	expect(alerts[0].message).not.toBe('No message was given');
});
