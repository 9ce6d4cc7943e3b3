import { expect, onTestFinished, test, vi } from 'vitest';
import { touchConsumer } from '../../lib/store/listeners.ts';
import { listIncidents, muteIncident, watchdogLastHeard } from '../../lib/store/incidents.ts';
import { pauseJobs } from '../../lib/store/jobs.ts';
import { WATCH_PRUNING, runChores } from '../../lib/store/upkeep.ts';
import { orderCanvas, orders, vendor } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, run } from '../support/engine.mjs';
import { startVendor, until } from '../support/servers.mjs';
import { triggerContext } from '../support/trigger.mjs';
import { HOSTILE, leaksIn, triggerItem, watchdog } from '../support/watchdog.mjs';

const store = useDatabase();
const use = (type, parameters, input) =>
	run({ nodes: [node('Node', type, parameters)], credentials: store.credentials, input });
const beat = (parameters, input) =>
	use(
		'heartbeat',
		{ job: 'sync', expect: 'interval', interval: 100, unit: 'days', ...parameters },
		input,
	);
const events = (alerts) => alerts.map(({ event }) => event);
const HOUR = 3600;
/** The digest would join in whenever a test moves the clock past its time. */
const noDigest = (options) => ({
	options: { watch: ['job', 'circuit', 'letters', 'backlog', 'errors'], ...options },
});

test('a declared job that is never heard from alerts, however often the watchdog restarts', async () => {
	const jobs = { values: [{ job: 'Sync', interval: 1, unit: 'minutes', graceSeconds: '30' }] };
	await store.sql(
		`INSERT INTO $schema.reliability_settings VALUES ('dashboard_url', 'https://n8n.example.com/webhook/ops')`,
	);
	const restarted = async () => (await watchdog(store, { jobs })).round();
	expect(await restarted()).toEqual([]);
	await store.advance(80);
	expect(await restarted()).toEqual([]);
	await store.advance(11);
	expect(await restarted()).toMatchObject([
		{
			subject: '[HIGH] Job "sync" has never run',
			dashboardUrl: 'https://n8n.example.com/webhook/ops?page=jobs',
		},
	]);
	expect(await restarted()).toEqual([]);
	await use('heartbeat', { job: 'sync' });
	expect(events(await restarted())).toEqual(['recovery']);
	await store.advance(91);
	expect(await restarted()).toMatchObject([{ problem: 'late', workflowName: 'Orders' }]);
	expect((await watchdogLastHeard(store.db)).secondsAgo).toBeLessThan(60);
});

test('each kind of bad run has its own words', async () => {
	await beat({ job: 'empty', minCount: 1 });
	await beat({ job: 'failed', operation: 'fail', options: { message: HOSTILE } });
	for (const job of ['slow', 'stuck'])
		await beat({ job, operation: 'start', options: { maxSeconds: 60 } });
	await store.advance(125);
	await beat({ job: 'slow' });
	const dog = await watchdog(store);
	const alerts = await dog.round();
	expect(alerts.map(({ subject }) => subject)).toEqual([
		'[HIGH] Job "empty" ran but did nothing',
		'[HIGH] Job "failed" failed',
		'[MEDIUM] Job "slow" was too slow',
		'[HIGH] Job "stuck" started but has not finished',
	]);
	expect(dog.executions).toHaveLength(4);
	expect(alerts[2].message).toMatch(
		/^It took 2 minutes, \d+ seconds, and its limit is 1 minute\.$/,
	);
	expect(leaksIn([alerts, await store.rows('jobs'), await store.rows('incidents')])).toEqual([]);
	expect(alerts[1].text).not.toContain('<!channel>');
});

test('down for three reminder periods under two watchdogs: one alert, three reminders, one recovery', async () => {
	const dogs = await Promise.all(
		['a', 'b'].map((workflowId) => watchdog(store, {}, { workflowId })),
	);
	const alerts = [];
	const rounds = async () => {
		for (let times = 0; times < 3; times++)
			alerts.push(...(await Promise.all(dogs.map((dog) => dog.round()))).flat());
	};
	await beat({ operation: 'fail' });
	await rounds();
	for (let half = 0; half < 6; half++) await store.advance(2 * HOUR).then(rounds);
	await beat();
	await rounds();
	await store.advance(9 * HOUR).then(rounds);
	expect(events(alerts)).toEqual(['alert', 'reminder', 'reminder', 'reminder', 'recovery']);
});

test('an alert whose execution fails comes again, and before its recovery and a relapse', async () => {
	const dog = await watchdog(store);
	await beat({ operation: 'fail' });
	dog.outcome = 'error';
	expect(events(await dog.round())).toEqual(['alert']);
	expect(await dog.round()).toEqual([]);
	await store.advance(5);
	expect(events(await dog.round())).toEqual(['alert']);
	dog.outcome = 'success';
	await beat();
	const alerts = await dog.round();
	await beat({ operation: 'fail' });
	for (let times = 0; times < 4; times++) alerts.push(...(await dog.round()));
	expect(events(alerts)).toEqual(['alert', 'recovery', 'alert']);
	expect(alerts[0].incidentId).toBe(alerts[1].incidentId);
});

test("a dead watchdog's alert is sent by another when its lease ends", async () => {
	const [dead, live] = [await watchdog(store), await watchdog(store)];
	dead.outcome = 'never';
	await beat({ operation: 'fail' });
	expect([events(await dead.round()), await live.round()]).toEqual([['alert'], []]);
	await store.advance(31);
	expect(events(await live.round())).toEqual(['alert']);
});

test('muting holds back reminders, and pausing ends an incident without a recovery', async () => {
	const dog = await watchdog(store);
	await beat({ operation: 'fail' });
	await dog.round();
	const [{ id, title }] = await listIncidents(store.db, { limit: 5 });
	expect([title, await muteIncident(store.db, id, 6 * HOUR, 'ada')]).toEqual([
		'Job "sync" failed',
		true,
	]);
	await store.advance(5 * HOUR);
	expect(await dog.round()).toEqual([]);
	await store.advance(HOUR);
	expect(events(await dog.round())).toEqual(['reminder']);
	await pauseJobs(store.db, ['sync'], 'ada');
	await store.advance(5 * HOUR);
	await dog.round();
	expect([dog.executions.length, await listIncidents(store.db, { limit: 5 })]).toEqual([2, []]);
});

test('a vendor outage gives one alert and one recovery, through failed probes and a backlog', async () => {
	const dog = await watchdog(store, noDigest({ backlogSize: 10 }));
	const all = orders(60);
	const charge = vendor(
		Object.fromEntries(all.slice(0, 59).map(({ id }) => [id, Array(9).fill(503)])),
	);
	const alerts = [];
	for (const input of [all.slice(0, 20), all.slice(20, 40), all.slice(40, 59), all.slice(59)]) {
		await touchConsumer(store.db, { id: 'replay', queue: 'charge' });
		await run({ ...orderCanvas(charge), input, credentials: store.credentials });
		alerts.push(...(await dog.subjects()), ...(await dog.subjects()));
		await store.advance(61);
	}
	expect(alerts).toEqual([
		'[HIGH] Circuit "payments" is open',
		'[Recovered] Circuit "payments" is closed again',
	]);
	await store.advance(900);
	await touchConsumer(store.db, { id: 'replay', queue: 'charge' });
	expect(await dog.subjects()).toEqual(['[MEDIUM] Queue "charge" has more than 10 open letters']);
});

test("letters alert once for each queue, and the editor's never", async () => {
	const dog = await watchdog(store, noDigest({ reminderMinutes: 0 }));
	const nodes = [node('Write', 'deadLetterWrite', { queue: 'drafts' })];
	await run({ nodes, mode: 'manual', credentials: store.credentials });
	await use('deadLetterWrite', { queue: 'charge' }, orders(3));
	await use('deadLetterWrite', { queue: 'ship' }, orders(1));
	expect(await dog.subjects()).toEqual([
		'[HIGH] 3 letters in "charge" wait for a person',
		'[HIGH] 1 letter in "ship" waits for a person',
	]);
	await store.sql(
		`UPDATE $schema.reliability_letters SET status = 'resolved', closed_at = now() WHERE queue = 'ship'`,
	);
	expect(await dog.round()).toMatchObject([{ event: 'recovery', name: 'ship' }]);
	await store.advance(24 * HOUR);
	expect(await dog.round()).toMatchObject([{ problem: 'too_old', name: 'charge' }]);
});

test("watchdogs with other limits or kinds do not close each other's incidents", async () => {
	const strict = await watchdog(
		store,
		{ options: { watch: ['backlog'], backlogSize: 2 } },
		{ workflowId: 'a' },
	);
	const lax = await watchdog(store, { options: { watch: ['backlog'] } }, { workflowId: 'b' });
	const other = await watchdog(store, { options: { watch: ['job'] } }, { workflowId: 'c' });
	await use('deadLetterWrite', {}, orders(3));
	const alerts = [];
	for (const dog of [strict, lax, other, strict, lax, other]) alerts.push(...(await dog.round()));
	expect(alerts).toMatchObject([{ problem: 'too_many' }]);
});

test('an error group alerts when it has kept growing, and recovers when it is quiet', async () => {
	const dog = await watchdog(store, noDigest());
	await use(
		'errorReport',
		{},
		Array.from({ length: 50 }, (_, id) => triggerItem(id)),
	);
	await store.advance(1801);
	expect(await dog.round()).toEqual([]);
	await use('errorReport', {}, [triggerItem(50)]);
	expect(await dog.round()).toMatchObject([{ problem: 'growing', count: 51, node: 'Charge' }]);
	await store.advance(2 * HOUR);
	expect(events(await dog.round())).toEqual(['recovery']);
});

test('two watchdogs send one digest of held errors and letter counts, and no empty one', async () => {
	const parameters = { options: { watch: ['digest'], digestTime: ' 5 PM ' } };
	const dogs = await Promise.all(
		['a', 'b'].map((workflowId) => watchdog(store, parameters, { workflowId })),
	);
	const rounds = async () => (await Promise.all(dogs.map((dog) => dog.round()))).flat();
	await use('errorReport', { rules: { values: [{ severity: 'low' }] } }, [
		triggerItem(1),
		triggerItem(2),
	]);
	await use('deadLetterWrite', { queue: 'charge' }, orders(3));
	expect(await rounds()).toEqual([]);
	await store.advance(24 * HOUR);
	const [digest, ...others] = [...(await rounds()), ...(await rounds())];
	expect([digest.subject, others]).toEqual(['Daily digest: 2 held errors, 3 open letters', []]);
	expect(digest.text).toContain(
		'2 × Payments / Charge: Order 1 is broken\nQueue "charge": 3 open letters, 3 waiting',
	);
	await store.sql(
		'DELETE FROM $schema.reliability_letters; DELETE FROM $schema.reliability_incidents',
	);
	await store.advance(24 * HOUR);
	expect(await rounds()).toEqual([]);
});

test('10,000 jobs are checked in one query, and all are reported when they are late', async () => {
	await beat({ job: '={{ $json.id }}', interval: 1, unit: 'hours' }, orders(10_000));
	const dog = await watchdog(store);
	await dog.round();
	const queries = vi.spyOn(store.db, 'query');
	await dog.round();
	expect(queries.mock.calls.filter(([sql]) => sql.includes('late_at'))).toHaveLength(1);
	await store.advance(2 * HOUR);
	while ((await dog.round()).length > 0);
	expect(dog.executions).toHaveLength(100);
	expect(new Set(dog.executions.flat().map(({ name }) => name)).size).toBe(10_000);
});

test('it reports losing its database once, pings only while it has it, and reports it back', async () => {
	const monitor = await startVendor();
	const dog = await watchdog(store, { options: { pingUrl: monitor.url } });
	await store.sql('ALTER TABLE $schema.reliability_watchdogs RENAME seen_at TO gone');
	vi.useFakeTimers({ toFake: ['Date'] });
	onTestFinished(() => vi.useRealTimers());
	for (const seconds of [0, 9, 2, 60]) {
		vi.setSystemTime(Date.now() + seconds * 1000);
		await expect(dog.round()).rejects.toThrow();
		expect(dog.executions).toHaveLength(seconds === 0 || seconds === 9 ? 0 : 1);
	}
	expect(monitor.requests).toEqual([]);
	await store.sql('ALTER TABLE $schema.reliability_watchdogs RENAME gone TO seen_at');
	await dog.round();
	await dog.round();
	expect(dog.executions.flat().map(({ subject }) => subject)).toEqual([
		'[CRITICAL] The watchdog cannot use its database',
		'[Recovered] The watchdog has its database back',
	]);
	vi.useRealTimers();
	await until('the ping', () => monitor.requests.length === 1);
});

test('old rows are pruned, and watched jobs and open incidents are not', async () => {
	await use('errorReport', {}, [triggerItem(1)]);
	await use('structuredLog', { destination: 'postgres' });
	await beat({ operation: 'fail' });
	await (await watchdog(store)).round();
	const tables = [
		'log',
		'failures',
		'failure_hours',
		'error_groups',
		'watchdogs',
		'jobs',
		'incidents',
	];
	const left = async (days) => {
		await store.advance(days * 24 * HOUR);
		await runChores(store.db, WATCH_PRUNING);
		return (await Promise.all(tables.map(store.rows))).map((rows) => rows.length);
	};
	expect(await left(7)).toEqual([1, 1, 1, 1, 1, 1, 1]);
	expect(await left(24)).toEqual([0, 0, 0, 0, 0, 1, 1]);
});

test('a wrong setting stops it from starting, and names the row', async () => {
	const jobs = { values: [{ job: 'a' }, { job: 'b', expect: 'cron', cron: 'nightly' }] };
	await expect(watchdog(store, { jobs })).rejects.toThrow(
		/'Cron Expression'.* in row 2 of 'Expected Jobs'/,
	);
	await expect(watchdog(store, { options: { digestTime: '25:00' } })).rejects.toThrow(
		"'Digest Time'",
	);
});

test('the editor gets a sample, and takes no alert away', async () => {
	const start = node('Start', 'watchdogTrigger');
	const samples = [];
	const emit = ([[{ json }]]) => samples.push(json.subject);
	const context = triggerContext({ nodes: [], start, credentials: store.credentials }, true, emit);
	const { manualTriggerFunction } = await start.implementation.trigger.call(context);
	await manualTriggerFunction();
	const dog = await watchdog(store);
	dog.outcome = 'error';
	await beat({ operation: 'fail' });
	await dog.round();
	await manualTriggerFunction();
	expect(samples).toEqual([
		'[LOW] Test: The watchdog can reach its database',
		'[HIGH] Test: Job "sync" failed',
	]);
	await store.advance(5);
	expect(events(await dog.round())).toEqual(['alert']);
});

test('a queue with too many letters to count is counted again within half a minute', async () => {
	await store.sql(
		`INSERT INTO $schema.reliability_letters
			(subject, report, queue, class, severity, reason, message, attempts, manual, history)
		SELECT gen_random_uuid(), gen_random_uuid(), 'charge', 'permanent', 'low', 'rejected', '', 1, false, '[]'
		FROM generate_series(1, 1200)`,
	);
	const dog = await watchdog(store, { options: { watch: ['letters'] } });
	const counted = async () => (await dog.round(), (await store.rows('incidents'))[0].facts.count);
	expect(await counted()).toBe(1000);
	await store.sql('DELETE FROM $schema.reliability_letters WHERE id > 7');
	expect(await counted()).toBe(1000);
	const now = performance.now();
	const clock = vi.spyOn(performance, 'now').mockReturnValue(now + 30_000);
	onTestFinished(() => clock.mockRestore());
	expect(await counted()).toBe(7);
	await store.sql('DELETE FROM $schema.reliability_letters WHERE id > 6');
	expect(await counted()).toBe(6);
});

test('two rows that give one job different schedules are refused', async () => {
	const jobs = { values: [{ job: 'Sync' }, { job: 'sync' }, { job: 'sync ', interval: 2 }] };
	await expect(watchdog(store, { jobs })).rejects.toThrow('"sync" has a second schedule in row 3');
});
