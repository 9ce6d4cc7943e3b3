import { existsSync, globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { askBroker } from '../support/broker.mjs';
import { openEditor } from '../support/editor.mjs';
import { ourNode, program, sharedN8n, workflow } from '../support/n8n.mjs';

const PACKAGE = 'n8n-nodes-reliability';
const n8n = await sharedN8n();
const editor = await openEditor(n8n, await program('chromium'));
afterAll(editor.close);
const { page } = editor;
const unpacked = join(await askBroker('nodesFolder'), 'node_modules', PACKAGE);

/** The file of the tarball that UNPKG serves for the editor's link of this name. */
async function pageBehind(name) {
	const link = page.getByRole('link', { name, exact: true });
	const { origin, pathname } = new URL(await link.getAttribute('href'));
	const [, owner, ...path] = pathname.split('/');
	expect([origin, owner]).toEqual(['https://unpkg.com', PACKAGE]);
	return readFileSync(join(unpacked, ...path), 'utf8');
}

test(
	"each node's Docs link names that node's page in the tarball",
	{ timeout: 120_000 },
	async () => {
		const types = await (await page.request.get('/types/nodes.json')).json();
		const nodes = types
			.filter(({ name }) => name.startsWith(`${PACKAGE}.`))
			.map(({ name, displayName }) => ourNode(displayName, name.split('.')[1]));
		expect(nodes).toHaveLength(globSync('nodes/*').length);
		await page.goto(`/workflow/${await n8n.create(workflow('Help', nodes, { wires: [] }))}`);
		for (const { name } of nodes) {
			await editor.open(name);
			expect((await pageBehind('Docs')).split('\n')[0]).toBe(`# ${name}`);
			await editor.closePanel();
		}
	},
);

test.each(['Reliability Postgres', 'Webhook Signing Secret'])(
	'the help link of %s names the page that describes it',
	async (name) => {
		await page.goto(`/home/credentials/create`);
		await editor.part('new-credential-type-select').locator('input').fill(name);
		await page.getByRole('option', { name }).click();
		await editor.part('new-credential-type-button').click();
		const text = await pageBehind('Read our docs');
		expect(text).toContain(`**${name}** credential`);
		expect(text).toContain('## The credential');
	},
);

test("the manual's links lead to files and headings in the tarball", () => {
	const anchorsOf = (text) =>
		[...text.matchAll(/^#+ (.*)/gm)].map(
			([, heading]) =>
				`#${heading
					.toLowerCase()
					.replace(/[^\w -]/g, '')
					.replaceAll(' ', '-')}`,
		);
	const files = globSync(['*.md', 'docs/**/*.md'], { cwd: unpacked });
	const broken = files.flatMap((file) => {
		const base = pathToFileURL(join(unpacked, file));
		return [...readFileSync(base, 'utf8').matchAll(/\]\((?!https?:)([^)]+)\)/g)]
			.map(([, target]) => new URL(target, base))
			.filter(
				(url) =>
					!existsSync(url) ||
					(url.hash && !anchorsOf(readFileSync(url, 'utf8')).includes(url.hash)),
			)
			.map((url) => `${file}: ${url}`);
	});
	expect(files).toContain('docs/recipes.md');
	expect(broken).toEqual([]);
});
