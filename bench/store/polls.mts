import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import sum from 'lodash/sum.js';
import { ourNode, workflow } from '../../scripts/runtime/workflow.mts';
import type { Row } from '../report.mts';
import type { Rig } from '../rig.mts';
import { SCHEMAS, rowOf } from './compare.mts';
import { BUSY, type Schema } from './seed.mts';

/** Long enough for the chores that run once a minute. */
const IDLE_SECONDS = 60;

const TRIGGERS = [
	{ name: 'Dead Letter Trigger', type: 'deadLetterTrigger', parameters: { queue: BUSY } },
	{ name: 'Watchdog Trigger', type: 'watchdogTrigger', parameters: {} },
];

/** Each trigger has a role of its own, whose statements Postgres logs with their durations. */
export async function polls(rig: Rig) {
	const server = await rig.server();
	const roleOf = (at: number, schema: Schema) => `idle_${at}_${schema}`;
	for (const [at, trigger] of TRIGGERS.entries()) {
		for (const schema of SCHEMAS) {
			const [user, password] = [roleOf(at, schema), crypto.randomUUID()];
			await rig.sql(`CREATE ROLE ${user} LOGIN SUPERUSER PASSWORD '${password}';
				ALTER ROLE ${user} SET log_min_duration_statement = 0`);
			const data = { ...rig.connection, user, password, schema };
			const credentials = [await server.createCredential('reliabilityPostgres', data)];
			const { name, type, parameters } = trigger;
			const node = ourNode(name, type, parameters, { credentials });
			await server.publish(workflow(user, [node]));
		}
	}
	// The watchdog first reports what it finds.
	await sleep(5000);
	const from = rig.postgres.log().length;
	await sleep(IDLE_SECONDS * 1000);
	const log = rig.postgres.log().slice(from);
	await server.reset();

	const linesOf = (role: string) => [
		...log.matchAll(new RegExp(`^${role} LOG: +duration: ([\\d.]+) ms +(\\w+)`, 'gm')),
	];
	return TRIGGERS.flatMap(({ name }, at): Row[] => {
		const msPerSecond = (schema: Schema) => [
			sum(linesOf(roleOf(at, schema)).map(([, ms]) => Number(ms))) / IDLE_SECONDS,
		];
		const steps = linesOf(roleOf(at, 'small')).map((line) => line[2]);
		const queries = steps.filter((step) => step === 'execute' || step === 'statement').length;
		assert.ok(queries > 0, `${name} did not poll`);
		return [
			rowOf(`${name}, Postgres time in an idle second`, {
				small: msPerSecond('small'),
				large: msPerSecond('large'),
			}),
			{
				table: 'Idle triggers',
				Trigger: name,
				'Queries a second': queries / IDLE_SECONDS,
				Met: queries <= IDLE_SECONDS,
			},
		];
	});
}
