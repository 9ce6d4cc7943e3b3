import { chromium } from 'playwright-core';

/** n8n's editor in Chromium, signed in as the owner, with the steps that a person takes in it. */
export async function openEditor({ url, login }, executablePath, colorScheme = 'light') {
	const browser = await chromium.launch({ executablePath });
	const context = await browser.newContext({
		baseURL: url,
		viewport: { width: 1900, height: 1000 },
		colorScheme,
	});
	await context.route(
		({ hostname }) => hostname !== '127.0.0.1',
		(route) => route.abort(),
	);
	await context.request.post('/rest/login', {
		data: { emailOrLdapLoginId: login.email, password: login.password },
	});
	const page = await context.newPage();
	const part = (id, within = page) => within.locator(`[data-test-id="${id}"]`);
	const canvasNode = (name) =>
		page.locator(`[data-test-id="canvas-node"][data-node-name="${name}"]`);
	const handle = (side, name, index) =>
		page.locator(
			`[data-test-id="canvas-node-${side}-handle"][data-node-name="${name}"][data-index="${index}"]`,
		);
	const parameter = (name) => part(`parameter-input-${name}`).last();

	const fill = (name, text) => parameter(name).locator('input').last().fill(text);

	async function drag(from, to) {
		await from.hover();
		await page.mouse.down();
		const { x, y, width, height } = await to.boundingBox();
		await page.mouse.move(x + width / 2, y + height / 2, { steps: 8 });
		await page.mouse.up();
	}

	/** Types into the open list of nodes. */
	async function search(text) {
		await part('node-creator-search-bar').fill(text);
		return part('item-iterator-item');
	}

	async function closePanel() {
		await part('ndv-close-button').click();
		await part('ndv-close-button').waitFor({ state: 'hidden' });
		await part('zoom-to-fit').click();
	}

	return {
		page,
		part,
		canvasNode,
		parameter,
		drag,
		search,
		closePanel,
		close: () => browser.close(),
		open: (name) => canvasNode(name).dblclick(),
		fill,
		/** Creates a credential from a node's panel. n8n closes the dialog only when its test passes. */
		async createCredential(fields) {
			const choice = part('node-credentials-select');
			const setUp = page.getByRole('button', { name: /^(Set up credential|Connect to)/ });
			await choice.or(setUp).first().click();
			if (await choice.isVisible()) await page.getByText('Create new credential').click();
			for (const [name, value] of Object.entries(fields)) await fill(name, String(value ?? ''));
			await part('credential-save-button').click();
			await part('credential-save-button').waitFor({ state: 'hidden' });
		},
		wire: (from, output, to) => drag(handle('output', from, output), handle('input', to, 0)),
		async execute() {
			// The editor takes in a changed field only after a pause, and shows no sign of having done so.
			await page.waitForTimeout(1000);
			await part('node-execute-button').click();
		},
		async choose(name, label) {
			await parameter(name).click();
			await page
				.getByRole('option')
				.filter({ hasText: label })
				.filter({ visible: true })
				.first()
				.click();
		},
		/** Adds a node by its name, and by the action or button that follows. It leaves the node's panel open. */
		async add(name, action, after) {
			if (after) await part('canvas-handle-plus', handle('output', ...after)).click();
			const results = await search(name);
			await results
				.filter({ has: page.getByText(name, { exact: true }) })
				.first()
				.click();
			if (action) await page.getByText(action, { exact: true }).last().click();
			await part('ndv-close-button').waitFor();
		},
	};
}
