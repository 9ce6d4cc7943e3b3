import assert from 'node:assert/strict';
import { ourNode } from '../../scripts/runtime/workflow.mts';
import { unavailable } from '../probe/replies.mts';
import type { Section } from '../rig.mts';
import { inParallel, interleave, summarize, timed } from '../samples.mts';
import { standIn, type Canvas } from './engine.mts';

const EXECUTIONS = 300;
const AT_ONCE = 50;

interface Case {
	/** The canvas of execution number `at`, on the key, circuit or limiter called `name`. */
	nodes: (name: string, at: number) => Canvas['nodes'];
	/** How many executions may pass the first node when all have the same name. */
	passing: number;
}

const CASES: Record<string, Case> = {
	'Claim and Confirm': {
		nodes: (scope) => [
			ourNode('Gate', 'idempotencyKey', { operation: 'claim', scope, keyFields: 'id' }),
			ourNode('Confirm', 'idempotencyKey', { operation: 'confirm' }),
		],
		passing: 1,
	},
	'Check and Record, one call in ten fails': {
		nodes: (circuit, at) => [
			ourNode('Gate', 'circuitBreaker', { operation: 'check', circuit }),
			{
				...standIn('Call', (json) => (at % 10 === 9 ? unavailable() : json)),
				onError: 'continueRegularOutput',
			},
			ourNode('Record', 'circuitBreaker', { operation: 'record' }),
		],
		passing: EXECUTIONS,
	},
	'Limit Rate, below the limit': {
		nodes: (limiter) => [
			ourNode('Gate', 'throttle', { limiter, calls: 1_000_000, options: { burst: 1000 } }),
		],
		passing: EXECUTIONS,
	},
	'Acquire and Release, one slot': {
		nodes: (limiter) => [
			ourNode('Gate', 'throttle', { operation: 'acquire', limiter }),
			ourNode('Release', 'throttle', { operation: 'release' }),
		],
		passing: EXECUTIONS,
	},
};

export const contention: Section = {
	name: 'contention',
	async measure(rig) {
		const engine = rig.engine();
		async function perSecond({ nodes, passing }: Case, shared: boolean) {
			const name = crypto.randomUUID();
			let passed = 0;
			const ms = await timed(() =>
				inParallel(AT_ONCE, [...Array(EXECUTIONS).keys()], async (at) => {
					const canvas = nodes(shared ? name : `${name}-${at}`, at);
					const run = await engine.run({ nodes: canvas, schema: 'contended', input: [{ id: 1 }] });
					passed += run.json('Gate').length;
				}),
			);
			assert.equal(passed, shared ? passing : EXECUTIONS);
			return (EXECUTIONS * 1000) / ms;
		}

		const rows = [];
		for (const [title, each] of Object.entries(CASES)) {
			await perSecond(each, false);
			const { apart, shared } = await interleave(rig.rounds(3), {
				apart: () => perSecond(each, false),
				shared: () => perSecond(each, true),
			});
			rows.push({
				table: `${AT_ONCE} executions at once`,
				Work: title,
				'Each on its own name, executions/s': summarize(apart),
				'All on one name, executions/s': summarize(shared),
			});
		}
		return rows;
	},
};
