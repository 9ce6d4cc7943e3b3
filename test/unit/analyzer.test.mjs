import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { analyzeJavaScript, analyzePython } from '../../lib/core/analyzer/code-source.ts';
import { compareDestinations, getDestinations } from '../../lib/core/analyzer/destinations.ts';
import { findNodeReferences } from '../../lib/core/analyzer/expressions.ts';
import { analyzeNode } from '../../lib/core/analyzer/node-facts.ts';
import { isReadOnlySql } from '../../lib/core/analyzer/sql-source.ts';
import { analyzeWorkflow } from '../../lib/core/analyzer/workflow-graph.ts';
import { stockNode } from '../../scripts/runtime/workflow.mts';
import { ourNodes } from '../support/engine.mjs';

const SEEDED = { seed: 2027, numRuns: 300 };

describe('a node', () => {
	test.each([
		['set@3.4', {}, 'transform', true],
		['httpRequest@4.2', {}, 'read', true],
		['httpRequest@4.2', { method: 'PUT' }, 'effect', true],
		['httpRequest@4.2', { method: 'POST' }, 'effect', false],
		['httpRequest@4.2', { method: '={{ $json.method }}' }, 'effect', false],
		['mongoDb', { operation: 'find' }, 'read', true],
		['mongoDb', { operation: 'findOneAndUpdate' }, 'effect', false],
		['graphql', { query: 'query { orders { id } }' }, 'read', true],
		['graphql', { query: 'mutation { charge }' }, 'effect', false],
		['removeDuplicates@2', { operation: 'removeItemsSeenInPreviousExecutions' }, 'effect', false],
	])('%s with %j has the role %s', (type, parameters, role, isIdempotent) => {
		expect(analyzeNode(stockNode('Node', type, parameters))).toMatchObject({ role, isIdempotent });
	});

	test('from the custom extensions directory is an effect, unless it belongs to this package', () => {
		const getRole = (type) => analyzeNode({ name: 'Node', type: `CUSTOM.${type}` }).role;
		expect(getRole('billing')).toBe('effect');
		expect(Object.keys(ourNodes).filter((type) => getRole(type) !== 'transform')).toEqual([]);
	});

	test('of an unknown type is an effect that may use its whole batch, whatever its parameters are', async () => {
		const parameters = fc.record({
			operation: fc.constantFrom('get', 'list'),
			other: fc.jsonValue(),
		});
		await fc.assert(
			fc.property(fc.string(), parameters, (name, given) => {
				const facts = analyzeNode({
					name: 'Node',
					type: `n8n-nodes-other.${name}`,
					parameters: given,
				});
				expect(facts).toMatchObject({ role: 'effect', isIdempotent: false, keepsFields: false });
				expect(facts.batchUse).not.toBe('independent');
			}),
			SEEDED,
		);
	});

	test.each([
		['={{ $json.idempotency.key }}', 'input'],
		["={{ $('Claim').item.json.idempotency.key }}", 'other'],
		['=order-{{ $json.id }}', 'other'],
		['={{ $json.id }}-{{ $now }}', undefined],
		['={{ $execution.id }}', undefined],
		['fixed', undefined],
	])('with the header Idempotency-Key: %s has the key source %s', (value, expected) => {
		const headerParameters = { parameters: [{ name: 'Idempotency-Key', value }] };
		const call = stockNode('Call', 'httpRequest@4.2', { method: 'POST', headerParameters });
		expect(analyzeNode(call).keySource).toBe(expected);
	});
});

test.each([
	['SELECT count(*) FROM orders WHERE id IN (1, 2);', true],
	["-- update later\nWITH a AS (SELECT 'delete(') SELECT * FROM a", true],
	['SELECT debit($1)', false],
	['SELECT billing.sum(1)', false],
	['SELECT "debit" (1)', false],
	['SELECT 1; DROP TABLE orders', false],
	['SELECT * INTO copy FROM orders', false],
	['WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone', false],
	['={{ $json.query }}', false],
])('whether %j is read-only: %s', (query, expected) => expect(isReadOnlySql(query)).toBe(expected));

test.each([
	["$('A b').item.json.id", [{ name: 'A b', selector: 'item' }]],
	[String.raw`$( 'Bob\'s' ) .first()`, [{ name: "Bob's", selector: 'first' }]],
	['$node["A"].json', [{ name: 'A', selector: 'position' }]],
	['$items("A")', [{ name: 'A', selector: 'all' }]],
	['$(name).item', [{ name: undefined, selector: 'all' }]],
	['$json.price + $items().length', []],
])('%s refers to %j', (source, expected) => expect(findNodeReferences(source)).toEqual(expected));

describe('Code', () => {
	test.each([
		["const { createHash } = require('crypto'); return items;", true],
		['await this.helpers.getBinaryDataBuffer(0, "data"); return items;', true],
		['await this.helpers.httpRequest({}); return items;', false],
		['await fetch(url); return items;', false],
		["require('fs'); return items;", false],
		["$getWorkflowStaticData('global').count++; return items;", false],
		['return items(', false],
	])('whether %j is pure: %s', (source, expected) => {
		expect(analyzeJavaScript(source, false).isPure).toBe(expected);
	});

	test('in Python is pure only without other imports', () => {
		const sources = ['import json\nreturn _items', 'import json, os\nreturn _items'];
		expect(sources.map((source) => analyzePython(source, false).isPure)).toEqual([true, false]);
	});

	const STEPS = [
		'.map((item) => ({ json: { id: item.json.id } }))',
		'.map((item) => ({ json: { ...item.json } }))',
		'.filter((item) => item.json.id % 2)',
		'.flatMap((item) => [item, item])',
		'.toSorted((a, b) => b.json.id - a.json.id)',
		'.slice(0, 2)',
		'.map((item) => ({ json: { id: item.json.id + items.length } }))',
		'.reduce((all, item) => [{ json: { id: (all[0]?.json.id ?? 0) + item.json.id } }], [])',
	];
	const programs = fc
		.array(fc.constantFrom(...STEPS), { maxLength: 3 })
		.map((steps) => `return items${steps.join('')};`);

	test('that counts as independent gives a batch the results of its single items', async () => {
		let independentCount = 0;
		await fc.assert(
			fc.property(programs, (source) => {
				if (!analyzeJavaScript(source, false).treatsItemsIndependently) return;
				independentCount++;
				const runCode = new Function('items', source);
				const items = [1, 2, 3, 4, 5].map((id) => ({ json: { id } }));
				expect(runCode(items)).toEqual(items.flatMap((item) => runCode([item])));
			}),
			SEEDED,
		);
		expect(independentCount).toBeGreaterThan(50);
	});
});

test.each([
	['https://api.example/charges', 'https://API.example/refunds/{{ $json.id }}', 'same'],
	['https://api.example/charges', 'https://sandbox.example/charges', 'different'],
	['https://api.example/charges', '={{ $env.API }}/charges', 'unknown'],
	['=https://api.{{ $env.DOMAIN }}', '=https://api.{{ $env.DOMAIN }}', 'unknown'],
])('the destinations %s and %s compare as %s', (first, second, expected) => {
	const [earlier, current] = [first, second].map((url) => {
		const nodes = [stockNode('Call', 'httpRequest@4.2', { method: 'POST', url })];
		const graph = analyzeWorkflow({ nodes, connections: {} });
		return getDestinations(graph, graph.nodes);
	});
	expect(compareDestinations(earlier, current)).toBe(expected);
});
