import { describe, expect, onTestFinished, test, vi } from 'vitest';
import pg from 'pg';
import { claimNode, orderCanvas, orders, vendor } from '../support/canvas.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { everySetting, node, prepare, run } from '../support/engine.mjs';

const store = useDatabase();

const GATES = {
	Claim: (settings, name) => claimNode({ scope: name }, settings, 'Gate'),
	'Skip Duplicates': (settings, name) =>
		claimNode({ operation: 'skipDuplicates', scope: name }, settings, 'Gate'),
	Check: (settings, name) =>
		node('Gate', 'circuitBreaker', { operation: 'check', circuit: name }, settings),
};

describe.each(Object.keys(GATES))('%s lets nothing through under any setting', (gate) => {
	test.each([
		['the database down', {}, 'name', () => downCredentials],
		['no credential', { credentials: {} }, 'name', () => ({})],
		['a broken expression', {}, "={{ $('Nowhere').item.json.name }}", () => store.credentials],
	])('with %s', async (_, broken, name, credentials) => {
		for (const settings of everySetting) {
			const result = await run({
				nodes: [GATES[gate]({ ...settings, ...broken }, name)],
				input: orders(2),
				credentials: credentials(),
			});
			const [first = [], ...others] = result.runData.Gate[0].data?.main ?? [];
			expect(first).toEqual([]);
			expect(result.error ? 2 : others.flat().length).toBe(2);
			expect(JSON.stringify(result.runData)).not.toContain('FAKE-db-password');
		}
	});
});

test('Always Output Data adds nothing to New when every item is a Duplicate', async () => {
	const skip = {
		nodes: [claimNode({ operation: 'skipDuplicates' }, { alwaysOutputData: true })],
		input: orders(1),
		credentials: store.credentials,
	};
	await run(skip);
	expect((await run(skip)).items('Claim')).toEqual([]);
});

test('the order canvas makes as many round trips for 2,000 items as for 20, and evaluates no expression', async () => {
	const { expression } = prepare({ nodes: [] }).workflow;
	const evaluations = vi.spyOn(Object.getPrototypeOf(expression), 'getParameterValue');
	const queries = vi.spyOn(pg.Client.prototype, 'query');
	onTestFinished(() => vi.restoreAllMocks());
	// A pool's first transaction asks what the server offers.
	await store.db.transaction(async () => {});
	for (const chore of ['recovery', 'pruning']) store.db.isDue(chore, 60);
	const counts = [];
	for (const size of [20, 2000]) {
		const input = orders(size).map(({ id }) => ({ id: `${size}-${id}` }));
		const declined = Object.fromEntries(input.slice(0, size / 2).map(({ id }) => [id, [422]]));
		queries.mockClear();
		const result = await run({
			...orderCanvas(vendor(declined)),
			input,
			credentials: store.credentials,
		});
		expect(result.items('Write')).toHaveLength(size / 2);
		counts.push(queries.mock.calls.length);
	}
	expect(counts[0]).toBeGreaterThan(0);
	expect(counts[1]).toBe(counts[0]);
	expect(evaluations.mock.calls.filter(([value]) => /^=/.test(value))).toEqual([]);
});

test.each([
	['reliabilityPostgres', ['reliabilityPostgres', 'reliabilityPostgres']],
	['other', ['reliabilityPostgres', 'reliabilityPostgres', 'other', 'other']],
])('Confirm and Record with the credential "%s" have n8n read %j', async (id, expected) => {
	const { nodes, wires } = orderCanvas(vendor());
	for (const each of nodes.filter(({ name }) => ['Confirm', 'Record'].includes(name)))
		each.credentials = { reliabilityPostgres: { id, name: id } };
	const read = [];
	const credentialsHelper = {
		getDecrypted: (_, reference) => (read.push(reference.id), store.credential),
		isCredentialUsableByNode: () => true,
	};
	await run({ nodes, wires, input: orders(3), additionalData: { credentialsHelper } });
	expect(read).toEqual(expected);
	expect((await store.rows('keys')).map(({ state }) => state)).toEqual(Array(3).fill('confirmed'));
});
