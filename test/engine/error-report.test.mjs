import { expect, test, vi } from 'vitest';
import { patternOf } from '../../lib/policy/error-report.ts';
import { failuresPerHour, listErrorGroups, listFailures } from '../../lib/store/error-groups.ts';
import { TOKEN, claimNode, orders, vendor } from '../support/canvas.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';
import { everySetting, node, run, step } from '../support/engine.mjs';
import { HOSTILE, leaksIn, triggerItem, watchdog } from '../support/watchdog.mjs';

const store = useDatabase();
const reporter = (parameters, settings) => node('Report', 'errorReport', parameters, settings);
async function report(input, parameters, options) {
	const result = await run({
		nodes: [reporter(parameters)],
		credentials: store.credentials,
		input: [input].flat(),
		mode: 'error',
		...options,
	});
	return { ...result, notify: result.json('Report'), hold: result.json('Report', 1) };
}
const failures = (count, from = 0) =>
	Array.from({ length: count }, (_, at) => triggerItem(from + at));

test('1,000 like errors give one alert and a count, in one query', async () => {
	const queries = vi.spyOn(store.db, 'query');
	const { notify, hold } = await report(failures(1000));
	expect(queries.mock.calls.filter(([sql]) => sql.includes('INSERT'))).toHaveLength(1);
	expect(notify).toMatchObject([{ subject: '[HIGH] "Payments" failed at "Charge"', count: 1000 }]);
	expect(hold.filter(({ held }) => held === 'repeat')).toHaveLength(999);
	const [group] = await listErrorGroups(store.db, { limit: 5 });
	expect(group).toMatchObject({ total: 1000, held: 999, active: true, node: 'Charge' });
	expect(await listFailures(store.db, group.id, 3)).toHaveLength(3);
	expect((await failuresPerHour(store.db)).filter(({ count }) => count)).toMatchObject([
		{ count: 1000 },
	]);
});

test('of 50 executions at once, one notifies', async () => {
	const results = await Promise.all(failures(50).map((item) => report(item)));
	expect(results.flatMap(({ notify }) => notify)).toHaveLength(1);
	expect(await store.rows('error_groups')).toMatchObject([{ total: '50' }]);
});

test.each([
	['Order 1 of 12.50 failed', 'Order 99812 of 1,000.00 failed'],
	['No customer cus_NffrFeUfNVHib', 'No customer cus_9s6XKzkNRiz8i3'],
	['Key (email)=(ann) exists', 'Key (email)=(bob b) exists'],
	['ann@example.com bounced on Mon, 4 Jan', 'bob@example.org bounced on Tue, 2 Feb'],
	['Rows 1, 2 and [redacted]', 'Rows 3 and 0b5f6c1e-aaaa-4bbb-8ccc-abcdefabcdef'],
])('%j and %j are one group', (a, b) => {
	expect(patternOf(a)).toBe(patternOf(b));
});

test('another message, a higher severity and a quiet time each notify again', async () => {
	const rules = { values: [{ workflow: ' PAY ', message: 'order 7', severity: 'critical' }] };
	const notified = async (item) =>
		(await report(item, { rules })).notify.map(({ severity, count }) => `${severity} ${count}`);
	expect(await notified(triggerItem(1))).toEqual(['high 1']);
	expect(await notified(triggerItem(2))).toEqual([]);
	expect(await notified(triggerItem(3, { message: 'Order 3 is missing' }))).toEqual(['high 1']);
	expect(await notified(triggerItem(7))).toEqual(['critical 3']);
	await store.advance(7000);
	expect(await notified(triggerItem(4))).toEqual([]);
	await store.advance(7201);
	expect(await notified(triggerItem(5))).toEqual(['high 1']);
});

test('two firings for one execution, or for a sub-workflow and its caller, are one report', async () => {
	const caller = triggerItem(9, { message: 'Other', executionId: '1', workflowId: 'w1' });
	const all = [await report(triggerItem(1)), await report(triggerItem(1)), await report(caller)];
	expect(all.map(({ notify, hold }) => [...notify, ...hold][0].held)).toEqual([
		null,
		'duplicate',
		'duplicate',
	]);
	expect(await store.rows('failures')).toHaveLength(1);
});

test("every shape gives the same fields, which include all of a watchdog alert's", async () => {
	const workflow = { id: 'w2', name: 'Feed' };
	const { notify, error } = await report([
		triggerItem(1),
		{
			trigger: { error: { message: 'Request failed with status code 503' }, mode: 'trigger' },
			workflow,
		},
		triggerItem(2, { name: 'WorkflowCrashedError' }),
		triggerItem(3, null, { url: 'javascript:alert(1)', lastNodeExecuted: 'a\0\ud800' }),
		{ execution: {}, workflow: {} },
		{ error: 'Plain text' },
		{},
	]);
	expect(error).toBeUndefined();
	expect(new Set(notify.map((alert) => Object.keys(alert).join())).size).toBe(1);
	expect(notify).toMatchObject([
		{
			executionUrl: 'https://n8n.example.com/workflow/w1/executions/1',
			environment: '127.0.0.1:5678',
		},
		{ workflowName: 'Feed', class: 'transient', severity: 'high', executionId: null },
		{ message: 'WorkflowCrashedError', severity: 'critical' },
		{ message: 'No message was given', executionUrl: null },
		{ subject: '[HIGH] A workflow failed' },
		{ message: 'Plain text', workflowName: 'Orders' },
		{ message: 'No message was given' },
	]);
	await store.sql(`INSERT INTO $schema.reliability_circuits (name, state) VALUES ('a', 'open')`);
	const [alert] = await (await watchdog(store)).round();
	expect(Object.keys(notify[0])).toEqual([...Object.keys(alert), 'grouped', 'held', 'retry']);
});

test('secrets reach no alert or table, and markup stays text', async () => {
	const item = triggerItem(1, {
		message: `${HOSTILE}\nExecution: forged`,
		stack: `${HOSTILE}\n    at pay (a.js)`,
	});
	item.workflow.name = '<b>@here</b>';
	const [alert] = (await report(item, { options: { includeDetails: true } })).notify;
	expect(leaksIn([alert, await store.rows('failures'), await store.rows('error_groups')])).toEqual(
		[],
	);
	const { html, ...rest } = alert;
	expect(JSON.stringify(rest)).not.toMatch(/[<>]|@everyone|@here|\]\(/);
	expect(html).toContain('&lt;!channel&gt; @everyone &lt;script&gt;');
	expect(alert.text.match(/^Execution: /gm)).toHaveLength(1);
	expect(alert.details.stack).toContain('at pay');
	expect(JSON.stringify((await report(triggerItem(2, item.execution.error))).notify)).not.toContain(
		'at pay',
	);
});

test.each(everySetting)('error items give one alert and one count under %j', async (settings) => {
	const charge = vendor({ 'ord-0': [503], 'ord-2': [503] });
	const nodes = [charge.node, reporter({}, settings)];
	const { notify, hold } = await report(
		orders(3),
		{},
		{ nodes, wires: ['Start > Charge', 'Charge:1 > Report'] },
	);
	expect(notify).toMatchObject([
		{ node: 'Charge', class: 'transient', severity: 'medium', status: 503, count: 2 },
	]);
	expect(hold).toHaveLength(1);
	expect(JSON.stringify([notify, hold])).not.toContain(TOKEN);
});

test('it notifies with no credential, with the database down and with a wrong setting', async () => {
	const bare = await report(failures(2), {}, { nodes: [reporter({}, { credentials: {} })] });
	expect(bare.notify).toMatchObject([{ grouped: false }, { grouped: false }]);
	const low = { rules: { values: [{ severity: 'low' }] } };
	expect(
		(await report(triggerItem(1), low, { credentials: downCredentials })).notify,
	).toMatchObject([{ severity: 'low', grouped: false }]);
	const wrong = await report(triggerItem(1), { options: { transientMatches: '999' } });
	expect([wrong.notify.length, wrong.hints('Report')]).toEqual([
		1,
		[expect.stringContaining('999')],
	]);
});

test('a run in the editor does not use up the first alert', async () => {
	expect((await report(failures(3), {}, { mode: 'manual' })).notify).toMatchObject([{ count: 3 }]);
	expect((await report(failures(1))).notify).toHaveLength(1);
});

const failing = (name, settings) => step(name, () => Promise.reject(new Error('No')), settings);

test('an alert whose delivery failed is sent again, by the next repeat or by the watchdog', async () => {
	const dog = await watchdog(store, { options: { watch: ['errors'] } });
	const broken = { nodes: [reporter(), failing('Chat')] };
	await report(triggerItem(1), {}, broken);
	await store.advance(6);
	expect((await report(triggerItem(2), {}, broken)).notify).toMatchObject([{ count: 2 }]);
	await store.advance(6);
	expect(await dog.round()).toMatchObject([
		{ problem: 'undelivered', message: 'Order 2 is broken', count: 2 },
	]);
	expect((await report(triggerItem(3))).notify).toEqual([]);
	await store.advance(600);
	expect(await dog.round()).toEqual([]);
});

test('a workflow that stops on purpose after its alert does not send it again', async () => {
	const stop = failing('Stop', { type: 'n8n-nodes-base.stopAndError' });
	await report(triggerItem(1), {}, { nodes: [reporter(), step('Chat', (items) => [items]), stop] });
	await store.advance(600);
	expect((await report(triggerItem(2))).notify).toEqual([]);
});

const LIMITED = { message: 'Slow down', httpCode: '429' };

test.each([
	['one item', {}, 'rate_limited', true],
	['several items that are only read', { count: 3, method: 'GET' }, 'rate_limited', true],
	['several items', { count: 3 }, 'other_items', false],
	['a time-out', { error: { message: 'timeout of 5ms exceeded' } }, 'not_transient', false],
	['a retry', { execution: { retryOf: '4', mode: 'retry' } }, 'already_a_retry', false],
	['a sub-workflow', { execution: { mode: 'integrated' } }, 'sub_workflow', false],
	['a Code node', { settings: { type: 'n8n-nodes-base.code' } }, 'effects_unknown', false],
	[
		'a node with its own retries',
		{ settings: { retryOnFail: true, maxTries: 2, waitBetweenTries: 1 } },
		'effects_unknown',
		false,
	],
	['a claimed item', { before: [claimNode()] }, 'kept_as_letter', false],
	[
		'an item saved as a letter',
		{ first: [node('Write', 'deadLetterWrite')] },
		'kept_as_letter',
		false,
	],
	['an execution that was not saved', { saved: false }, 'execution_not_saved', false],
])('the advice on retrying %s', async (_, given, reason, safe) => {
	const {
		count = 1,
		method = 'POST',
		error = LIMITED,
		before = [],
		first = [],
		saved = true,
	} = given;
	const charge = failing('Charge', {
		type: 'n8n-nodes-base.httpRequest',
		parameters: { method },
		...given.settings,
	});
	const failed = await run({
		nodes: [...before, charge],
		input: orders(count),
		credentials: store.credentials,
	});
	const options = {
		nodes: [...first, reporter()],
		additionalData: { getRunExecutionData: async () => (saved ? failed.result.data : undefined) },
	};
	const item = triggerItem(5, error, given.execution);
	expect((await report(item, {}, options)).notify).toMatchObject([
		{ workflowName: 'Payments', retry: { safe, reason } },
	]);
	expect((await report(item, {}, options)).hold[0].retry.safe).toBe(false);
});
