import { expect, test, vi } from 'vitest';
import { listJobs } from '../../lib/store/jobs.ts';
import { file, orders, vendor } from '../support/canvas.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { node, run, step } from '../support/engine.mjs';
import { startVendor } from '../support/servers.mjs';

const store = useDatabase();
const heartbeat = (parameters, name = 'Heartbeat') =>
	node(name, 'heartbeat', { job: 'sync', ...parameters });
const send = (parameters, options) =>
	run({
		nodes: [heartbeat(parameters)],
		credentials: store.credentials,
		input: orders(2),
		...options,
	});
const job = async () => (await listJobs(store.db, { limit: 1 }))[0];
const statusAfter = async (seconds) => (await store.advance(seconds), (await job()).status);
const hourly = { expect: 'interval', interval: 1, unit: 'hours', options: { graceSeconds: 60 } };

test('with only a name, items pass through and the job is expected daily', async () => {
	const items = [{ json: { id: 1 }, binary: file('a') }, { json: { id: 2 } }];
	const result = await send({ job: ' Sync\n' }, { items });
	expect(result.items('Heartbeat')).toEqual(
		items.map((each, item) => ({ ...each, pairedItem: { item } })),
	);
	expect(await job()).toMatchObject({ name: 'sync', status: 'ok', count: 2 });
	expect([await statusAfter(25.9 * 3600), await statusAfter(600)]).toEqual(['ok', 'late']);
});

test.each([
	[{ field: 'minutes', minutesInterval: 5 }, { everySeconds: 300 }],
	[
		{ field: 'hours', hoursInterval: 6, triggerAtMinute: 5 },
		{ cron: '5 */6 * * *', zone: 'Asia/Tokyo' },
	],
	[
		{ triggerAtHour: 2, triggerAtMinute: 0 },
		{ cron: '0 2 * * *', zone: 'Asia/Tokyo' },
	],
	[
		{ field: 'weeks', triggerAtDay: [1, 5], triggerAtHour: 9 },
		{ cron: '59 9 * * 1,5', zone: 'Asia/Tokyo' },
	],
	[
		{ field: 'cronExpression', expression: '0 0 3 * * *' },
		{ cron: '0 0 3 * * *', zone: 'Asia/Tokyo' },
	],
	[{ field: 'minutes', minutesInterval: '={{ 5 }}' }, { everySeconds: 90_000 }],
])('a Schedule Trigger with %j sets the expectation', async (rule, expectation) => {
	const start = step('Start', (items) => [items], {
		parameters: { rule: { interval: [rule] } },
		type: 'n8n-nodes-base.scheduleTrigger',
	});
	await send({}, { start, settings: { timezone: 'Asia/Tokyo' } });
	expect((await job()).expectation).toEqual(expectation);
});

test('the empty item and failed items count as nothing', async () => {
	await send({ minCount: ' 1 ' }, { input: [{}] });
	expect(await job()).toMatchObject({ status: 'too_few', count: 0 });
	const charge = vendor({ 'ord-0': [500] }, { onError: 'continueRegularOutput' });
	await send({}, { nodes: [charge.node, heartbeat({ minCount: 2 })] });
	expect(await job()).toMatchObject({ status: 'too_few', count: 1 });
	await send({ minCount: 50, options: { count: '={{ $json.amount }}' } });
	expect(await job()).toMatchObject({ status: 'ok', count: 100 });
});

test('beats of one execution add up, and do not hide its failure', async () => {
	await send({}, { nodes: [heartbeat({ minCount: 4 }, 'A'), heartbeat({ minCount: 4 }, 'B')] });
	expect(await job()).toMatchObject({ status: 'ok', count: 4 });
	const charge = vendor({ 'ord-0': [503] });
	await send(
		{},
		{
			nodes: [charge.node, heartbeat({ operation: 'fail' }, 'Fail'), heartbeat({}, 'Beat')],
			wires: ['Start > Charge', 'Charge:1 > Fail', 'Charge > Beat'],
		},
	);
	expect(await job()).toMatchObject({ status: 'failed', message: 'HTTP 503' });
	await send({});
	expect(await job()).toMatchObject({ status: 'ok', message: null });
});

test('a job that keeps starting and never finishes is unfinished', async () => {
	const start = { operation: 'start', options: { maxSeconds: 100 } };
	await send(start);
	expect(await statusAfter(60)).toBe('running');
	await send(start);
	expect(await statusAfter(60)).toBe('unfinished');
});

test('a run that started in time is not late, but can be too slow', async () => {
	await send(hourly);
	await store.advance(3600);
	await send({ operation: 'start', options: { maxSeconds: 600 } });
	expect([await statusAfter(500), await statusAfter(200)]).toEqual(['running', 'unfinished']);
	await send(hourly);
	expect(await job()).toMatchObject({ status: 'too_slow', seconds: expect.closeTo(700, -1) });
});

test('a paused job that beats is still paused', async () => {
	await send(hourly);
	await send({ operation: 'pause' });
	await send({ ...hourly, minCount: 9 });
	expect(await statusAfter(9000)).toBe('paused');
	const resumed = await send({ operation: 'resume' });
	expect(resumed.json('Heartbeat')[0]).toMatchObject({ id: 'ord-0', heartbeat: { status: 'ok' } });
	await send({ operation: 'delete' });
	expect((await send({ operation: 'getStatus' })).json('Heartbeat')[0].heartbeat.status).toBe(
		'unknown',
	);
});

test('the editor raises no alarm, but can make up for a missed run', async () => {
	const manual = { mode: 'manual' };
	await send({ ...hourly, minCount: 9 }, manual);
	expect(await statusAfter(9000)).toBe('draft');
	await send({ operation: 'start' });
	expect(await statusAfter(0)).toBe('running');
	await send(hourly);
	await send({ operation: 'fail' }, manual);
	expect([await statusAfter(0), await statusAfter(9000)]).toEqual(['ok', 'late']);
	await send(hourly, manual);
	expect(await statusAfter(0)).toBe('ok');
});

test('10,000 jobs beat in one transaction', async () => {
	const transactions = vi.spyOn(store.db, 'transaction');
	await send(
		{ job: '={{ $json.id }}', expect: 'cron', cron: '0 2 * * *' },
		{ input: orders(10_000) },
	);
	expect(transactions).toHaveBeenCalledOnce();
	expect(await store.sql('SELECT count(due_at)::int FROM $schema.reliability_jobs')).toEqual([
		{ count: 10_000 },
	]);
});

test('a monitor is pinged once for a good run, and neither it nor the database can fail the job', async () => {
	const monitor = await startVendor();
	const options = { pingUrl: `${monitor.url}/ping/FAKE-secret` };
	await send({ options, minCount: 9 });
	await send({ options });
	expect(monitor.requests.map(({ path }) => path)).toEqual(['/ping/FAKE-secret']);
	monitor.outage();
	const result = await send({ options }, { credentials: downCredentials });
	expect(result.json('Heartbeat')).toEqual(orders(2));
	expect(result.hints('Heartbeat')).toEqual([
		expect.stringContaining('was not recorded'),
		'The outside monitor did not take the ping (503)',
	]);
});

test('a wrong setting names the field and the item', async () => {
	expect((await send({ expect: 'cron', cron: '0 2' })).error.message).toMatch(
		/'Cron Expression'.*\[item 0\]/,
	);
	expect((await send({ job: '={{ $json.nope }}' })).error.message).toBe("'Job' is empty [item 0]");
	expect(await job()).toBeUndefined();
});

test.each([false, true])(
	'the editor says when an empty run would skip it (Always Output Data: %s)',
	async (alwaysOutputData) => {
		const nodes = [step('Fetch', (items) => [items], { alwaysOutputData }), heartbeat()];
		const { hints } = await send({}, { nodes, mode: 'manual' });
		expect(
			hints('Heartbeat').some((hint) => hint.includes("'Always Output Data' in 'Fetch'")),
		).toBe(!alwaysOutputData);
	},
);
