import { readFileSync, readdirSync } from 'node:fs';
import { NodeHelpers } from 'n8n-workflow';
import { afterAll, describe, expect, test } from 'vitest';
import { openEditor } from '../support/editor.mjs';
import { program, sharedN8n } from '../support/n8n.mjs';

const { page, part, close } = await openEditor(await sharedN8n(), await program('chromium'));
afterAll(close);
const types = await (await page.request.get('/types/nodes.json')).json();
const nodesOf = (file) => JSON.parse(readFileSync(`examples/${file}`)).nodes;

test('the whole job takes at most 20 nodes, none of which holds code or SQL', () => {
	const nodes = ['orders.json', 'operations.json'].flatMap(nodesOf);
	const stock = nodes.map(({ type }) => type).filter((type) => !type.includes('reliability'));
	expect(nodes.length).toBeLessThanOrEqual(20);
	expect(new Set(stock.map((type) => type.split('.')[1]))).toEqual(
		new Set(['webhook', 'respondToWebhook', 'httpRequest', 'errorTrigger', 'scheduleTrigger']),
	);
});

describe.each(readdirSync('examples'))('%s', (file) => {
	const nodes = nodesOf(file);

	test('loses no setting, and gives each name field its mode', () => {
		for (const node of nodes) {
			const type = types.find(
				({ name, version }) => name === node.type && [version].flat().includes(node.typeVersion),
			);
			const { properties } = type;
			const parameters = NodeHelpers.getNodeParameters(
				properties,
				node.parameters,
				true,
				false,
				node,
				type,
			);
			expect(parameters).toMatchObject(node.parameters);
			expect(
				NodeHelpers.getNodeParametersIssues(properties, { ...node, parameters }, type),
			).toBeNull();

			// A plain string runs, but the editor shows it beside an empty "Mode..." list.
			const locators = properties.filter(
				(field) =>
					field.type === 'resourceLocator' &&
					NodeHelpers.displayParameter(parameters, field, node, type),
			);
			for (const { name, modes } of locators) {
				expect(
					modes.map((mode) => mode.name),
					`${node.name}: ${name}`,
				).toContain(parameters[name].mode);
			}
		}
	});

	test('imports with no warning except for credentials', async () => {
		await page.goto('/workflow/new');
		await part('canvas-plus-button').waitFor();
		await part('workflow-import-input').setInputFiles(`examples/${file}`);
		const working = nodes.filter(({ type }) => !type.endsWith('.stickyNote'));
		await expect.poll(() => part('canvas-node').count(), { timeout: 20_000 }).toBe(working.length);
		// The test above rules out a parameter as the cause of a mark.
		const marked = await part('canvas-node')
			.filter({ has: part('node-issues') })
			.evaluateAll((found) => found.map(({ dataset }) => dataset.nodeName));
		const withCredentials = nodes.filter((node) => node.credentials).map(({ name }) => name);
		expect(withCredentials).toEqual(expect.arrayContaining(marked));
		const notices = await page.locator('.el-notification').allInnerTexts();
		expect(notices.filter((text) => !text.startsWith('Credentials auto-added'))).toEqual([]);
	});
});
