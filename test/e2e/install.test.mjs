import { globSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../scripts/runtime/children.mts';
import { installWithNpm, packPackage } from '../../scripts/runtime/package.mts';
import { ROOT, readJson } from '../../scripts/runtime/project.mts';
import { createSender, createStore, newSecret, privateN8n, startVendor } from '../support/n8n.mjs';

const manifest = readJson(ROOT, 'package.json');
const tarball = await packPackage();
const packed = (await run('tar', ['-tzf', tarball]))
	.trim()
	.split('\n')
	.map((path) => path.replace('package/', ''));
const nodesFolder = await installWithNpm(tarball);
const installed = join(nodesFolder, 'node_modules', manifest.name);
const n8n = await privateN8n({ nodesFolder });

test('the tarball holds every registered node with its codex and icons, and the schema', () => {
	const { nodes, credentials } = manifest.n8n;
	const codexes = nodes.map((path) => `${path}on`);
	const assets = globSync('{nodes,credentials}/**/*', { cwd: ROOT })
		.filter((path) => !path.endsWith('.ts') && statSync(join(ROOT, path)).isFile())
		.map((path) => `dist/${path}`);
	const wanted = [...nodes, ...credentials, ...codexes, ...assets, 'dist/schema.sql', 'LICENSE'];
	expect(wanted.filter((path) => !packed.includes(path))).toEqual([]);
	expect(readFileSync(join(installed, 'dist/schema.sql'), 'utf8')).toContain('reliability_keys');
});

test('the tarball holds no test, no script and no path of the machine that built it', () => {
	const expected =
		/^((dist\/(lib|nodes|credentials)|docs|examples)\/.*|dist\/schema\.sql|[A-Z]+(\.md)?)$/;
	expect(packed.filter((path) => !expected.test(path)).sort()).toEqual([
		'index.js',
		'package.json',
	]);
	expect(packed.filter((path) => /\.(test\.\w+|ts|map)$/.test(path))).toEqual([]);
	const leaks = (path) => {
		const text = readFileSync(join(installed, path), 'utf8');
		return text.includes(`${ROOT}/`) || /["'`]\/(home|Users|root|tmp)\//.test(text);
	};
	expect(packed.filter((path) => path.includes('/')).filter(leaks)).toEqual([]);
});

test("npm install adds no n8n-workflow beside n8n's own", () => {
	const copiesOf = (name) => globSync(`**/node_modules/${name}`, { cwd: nodesFolder });
	expect(copiesOf('pg')).toHaveLength(1);
	expect(copiesOf('n8n-workflow')).toEqual([]);
});

test('installed by npm, the package runs the order flow', async () => {
	const [store, vendor, secret] = [await createStore(n8n), await startVendor(), newSecret()];
	const signing = await n8n.createCredential('webhookSigningSecret', { secret });
	const credentials = [store.credential, signing];
	const id = await n8n.publishExample('orders', { credentials, vendorUrl: vendor.url });
	const send = createSender(n8n.webhookUrl('orders'), secret);
	vendor.script('busy', 429);
	vendor.script('declined', 422);

	const statuses = [];
	for (const order of ['plain', 'plain', 'busy', 'declined']) {
		statuses.push((await send({ id: order, amount: 100 })).status);
	}
	await n8n.idle(id);

	expect(statuses).toEqual([202, 200, 202, 202]);
	expect(vendor.effects.map((effect) => effect.order)).toEqual(['plain', 'busy']);
	expect(vendor.requests).toHaveLength(4);
	expect(vendor.earlyRetries()).toEqual([]);
	expect(await store.sql('SELECT class FROM reliability_letters')).toEqual([
		{ class: 'permanent' },
	]);
});
