import { randomUUID } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { keyFromValue } from '../../lib/policy/key.ts';
import { forgetDashboardUrl, recordDashboardUrl } from '../../lib/store/dashboard-address.ts';
import { sharedDatabase } from '../../lib/store/database.ts';
import { appendLog } from '../../lib/store/log.ts';
import { touchConsumer } from '../../lib/store/listeners.ts';
import { PAGES } from '../../nodes/ReliabilityDashboard/routes.ts';
import { LOGIN, addLetters, ago, basic, hostDashboard, insert } from '../support/dashboard.mjs';
import { downCredentials, useDatabase } from '../support/database.mjs';

const store = useDatabase();
let site;
beforeEach(async () => {
	site = await hostDashboard(store.db);
	return () => expect(site.faults).toEqual([]);
});

const LETTER = '?page=letter&id=1';
const letter = async () => (await store.rows('letters'))[0];
const deeds = async () => (await letter()).actions.map(({ action }) => action);
const as = (login, headers) => ({ headers: { authorization: basic(login), ...headers } });
const failAgain = () =>
	store.sql(
		`UPDATE $schema.reliability_letters SET class = 'unknown', next_try_at = NULL, updated_at = now()`,
	);

describe('the door', () => {
	test.each([...PAGES.keys(), 'export', 'health', 'metrics'])(
		'%s needs the password',
		async (page) => {
			await addLetters(store, 1);
			for (const authorization of [
				'',
				basic({ ...LOGIN, user: 'x' }),
				basic({ ...LOGIN, password: '' }),
			]) {
				const { status, body } = await site.request(`?page=${page}&id=1`, {
					headers: { authorization },
				});
				expect(status).toBe(401);
				expect(body).not.toMatch(/ord-1|charge-order|name="pass"/);
			}
		},
	);

	test('a browser is asked for the password only inside the folder of the dashboard', async () => {
		const response = await fetch(`${site.url.slice(0, -1)}?page=jobs`, {
			headers: { accept: 'text/html' },
		});
		expect([response.status, response.url]).toEqual([401, `${site.url}?page=jobs`]);
	});

	test('guessing pauses an address, but not a browser there that has signed in', async () => {
		const cookie = (await site.request('')).headers.get('set-cookie').split(';')[0];
		const guesses = await Promise.all(
			Array.from({ length: 30 }, (_, at) => site.request('', as({ ...LOGIN, password: `p${at}` }))),
		);
		expect(guesses.filter(({ status }) => status === 401).length).toBeLessThan(10);
		expect(guesses.find(({ status }) => status === 429).headers.get('retry-after')).toMatch(
			/^\d+$/,
		);
		expect((await site.request('', as(LOGIN, { cookie }))).status).toBe(200);
		expect((await site.request('', as({ ...LOGIN, password: 'x' }, { cookie }))).status).toBe(401);
	});

	test('an action without the password, or without a pass of this dashboard, changes nothing', async () => {
		await addLetters(store, 1);
		const { fields, send } = await site.form(LETTER, 'discard');
		const foreign = await (await hostDashboard(store.db)).form(LETTER, 'discard');
		const discard = { action: 'discard', note: 'x' };
		const answers = [
			await send(discard, { headers: { authorization: '' } }),
			await send({ ...discard, pass: '' }),
			await send({ ...discard, pass: foreign.fields.pass }),
			await send(discard, { headers: { 'sec-fetch-dest': 'iframe' } }),
			await site.request(`${LETTER}&${new URLSearchParams({ ...fields, ...discard })}`),
		];
		expect(answers.map(({ status }) => status)).toEqual([401, 403, 403, 403, 200]);
		expect(await letter()).toMatchObject({ status: 'pending', actions: [] });
		expect((await send(discard)).said).toContain('Discarded letter 1');
	});

	test('read-only offers no form, and refuses one that was opened before', async () => {
		await addLetters(store, 1);
		let readOnly = false;
		const own = await hostDashboard(store.db, { readOnly: () => readOnly });
		const { send } = await own.form(LETTER, 'replay');
		readOnly = true;
		expect((await send({ action: 'replay' })).status).toBe(403);
		expect((await own.request(LETTER)).body).not.toContain('method="post"');
		expect(await deeds()).toEqual([]);
	});

	test.each(['overview', 'export', 'metrics', 'nowhere'])(
		'%s is sandboxed and never cached',
		async (page) => {
			const { headers } = await site.request(`?page=${page}`);
			expect(headers.get('cache-control')).toBe('no-store');
			expect(headers.get('content-security-policy')).toMatch(
				/^sandbox (?!.*same-origin).*default-src 'none'/,
			);
		},
	);
});

describe('one letter', () => {
	test('a repeated click acts once, even after the replay has failed', async () => {
		await addLetters(store, 1, () => ({ class: 'unknown' }));
		const { send } = await site.form(LETTER, 'clearAndReplay');
		await Promise.all([1, 2, 3].map(() => send({ action: 'clearAndReplay' })));
		await failAgain();
		expect((await send({ action: 'clearAndReplay' })).said).toContain('asked for a replay');
		expect(await deeds()).toEqual(['clearAndReplay']);
		expect(await store.rows('receipts')).toMatchObject([{ actor: 'on-call', refused: false }]);
	});

	test('"it did not happen" from an old page does not clear a newer attempt', async () => {
		await addLetters(store, 1, () => ({ class: 'unknown', updated_at: ago(1) }));
		const { send } = await site.form(LETTER, 'clearAndReplay');
		await failAgain();
		expect((await send({ action: 'clearAndReplay' })).said).toContain(
			'changed after you opened it',
		);
		expect(await letter()).toMatchObject({ class: 'unknown', next_try_at: null });
	});

	test('an unknown outcome asks whether it happened, and refuses a plain replay', async () => {
		await addLetters(store, 1, () => ({ class: 'unknown' }));
		const { said, body } = await site.request(LETTER);
		expect(said).toContain('Did it happen?');
		expect(body).not.toContain('value="replay"');
		const { send } = await site.form(LETTER, 'clearAndReplay');
		expect((await send({ action: 'replay' })).said).toContain('may already have gone through');
		await send({ action: 'resolve', note: ' Seen at the bank\n' });
		expect(await letter()).toMatchObject({
			status: 'resolved',
			actions: [{ action: 'resolve', by: 'on-call', note: 'Seen at the bank' }],
		});
	});

	test('a refused edit keeps what was typed, and discarding needs a note', async () => {
		await addLetters(store, 1);
		const { status, said } = await site.submit(LETTER, 'editAndReplay', {
			payload: '{"typed": 1,}',
		});
		expect(status).toBe(409);
		expect(said).toMatch(/not valid JSON at line 1.*\{"typed": 1,\}/);
		expect((await site.submit(LETTER, 'discard', { note: ' ' })).said).toContain('needs a note');
		expect(await deeds()).toEqual([]);
	});

	test('it says when no trigger listens, and follows a replay when one does', async () => {
		await addLetters(store, 1);
		const unheard = await site.submit(LETTER, 'replay');
		expect(unheard.said).toContain('No trigger is listening on charge-order');
		expect(unheard.headers.has('refresh')).toBe(false);
		await touchConsumer(store.db, { id: 'replay', queue: 'charge-order' });
		const heard = await site.request(LETTER);
		expect(heard.said).not.toContain('No trigger');
		expect(heard.headers.has('refresh')).toBe(true);
		expect((await site.request(`${LETTER}&still`)).headers.has('refresh')).toBe(false);
	});

	test('a huge payload is cut on the page, cannot be edited there, and downloads whole', async () => {
		const payload = { text: 'x'.repeat(3_000_000), odd: '\0\ud800' };
		await addLetters(store, 1, () => ({ payload: JSON.stringify(payload) }));
		const { body } = await site.request(LETTER);
		expect(body.length).toBeLessThan(300_000);
		expect(body).not.toContain('name="payload"');
		const download = await site.request('?page=export&format=json&id=1');
		expect(JSON.parse(download.body)).toMatchObject([{ payload }]);
	});
});

describe('many letters', () => {
	test('pages cover each letter once, and a typed queue or ID is found', async () => {
		const ids = await addLetters(store, 120, (at) => ({ reason: `cause_${at % 3}` }));
		const seen = [];
		for (let query = '?page=letters&queue=+Charge-Order'; query;) {
			const { body } = await site.request(query);
			seen.push(...[...body.matchAll(/page=letter&amp;id=(\d+)/g)].map(([, id]) => Number(id)));
			query = /href="([^"]*)">Older/.exec(body)?.[1].replaceAll('&amp;', '&');
		}
		expect(seen).toEqual(ids.toReversed());
		expect((await site.request('?page=letters&search=+ord-7%0A')).said).toMatch(/1 letter.*ord-7/);
	});

	test('a bulk replay takes the counted letters, none in doubt, and none that came or changed since', async () => {
		await addLetters(store, 8, (at) => [{ class: 'unknown' }, { queue: 'other' }][at]);
		const { fields, send } = await site.form('?page=confirm&do=replay&queue=charge-order', 'bulk');
		expect(fields.count).toBe('6');
		await addLetters(store, 1);
		await store.sql('UPDATE $schema.reliability_letters SET updated_at = now() WHERE id = 5');
		const { url, said } = await send();
		expect(said).toMatch(/replay of 5 letters. Left out 1 letter.*5 letters to go.*No trigger/);
		const asked = (await store.rows('letters')).filter((row) => row.next_try_at);
		expect(asked.map(({ id }) => Number(id))).toEqual([3, 4, 6, 7, 8]);

		await store.sql(`UPDATE $schema.reliability_letters SET next_try_at = NULL`);
		await store.sql(
			`UPDATE $schema.reliability_letters SET status = 'resolved', closed_at = now() WHERE id > 3`,
		);
		const end = await site.request(new URL(url).search);
		expect(end.said).toMatch(/has finished.*4 Resolved 1 Failed again/);
		expect(end.headers.has('refresh')).toBe(false);
	});

	test('a bulk discard records the note and the user, and returns to the list', async () => {
		await addLetters(store, 3, (at) => ({ reason: at ? 'rejected' : 'timeout' }));
		const { url } = await site.submit('?page=confirm&do=discard&reason=rejected', 'bulk', {
			note: 'Refunded',
		});
		expect(url).toContain('page=letters');
		const discarded = { status: 'discarded', actions: [{ by: 'on-call', note: 'Refunded' }] };
		expect(await store.rows('letters')).toMatchObject([
			{ status: 'pending' },
			discarded,
			discarded,
		]);
	});

	test('closing letters in doubt warns of that, also after a search', async () => {
		await addLetters(store, 2, () => ({ class: 'unknown' }));
		const confirm = async (more) => (await site.request(`?page=confirm&do=resolve${more}`)).said;
		expect(await confirm('')).toMatch(/Resolve 2 letters\?.* 2 letters under this filter may/);
		expect(await confirm('&search=ord-2')).toMatch(
			/Resolve 1 letter\?.* 1 letter under this filter may/,
		);
	});

	test('an export holds every letter under the filter', async () => {
		await addLetters(store, 2500, (at) => ({ queue: at % 10 ? 'a' : 'b' }));
		const exported = async (query) => (await site.request(`?page=export&${query}`)).body;
		expect(
			new Set(JSON.parse(await exported('format=json&queue=a')).map(({ id }) => id)).size,
		).toBe(2250);
		expect((await exported('format=csv&queue=a')).trim().split('\n')).toHaveLength(2251);
		expect(JSON.parse(await exported('format=json&queue=none'))).toEqual([]);
	});
});

test('circuits are forced open and reset, jobs paused and resumed, and alerts muted', async () => {
	await insert(store, 'circuits', [{ name: 'payments' }]);
	await insert(store, 'jobs', [{ name: 'sync' }]);
	await insert(store, 'incidents', [
		{ kind: 'circuit', subject: 'payments', problem: 'open', facts: {} },
	]);
	await site.submit('?page=circuits', 'forceOpen');
	expect((await site.request('')).said).toContain('Calls to payments are blocked');
	await site.submit('?page=circuits', 'reset');
	expect(await store.rows('circuits')).toMatchObject([{ state: 'closed' }]);
	await site.submit('?page=jobs', 'pause');
	expect(await store.rows('jobs')).toMatchObject([{ paused_by: 'on-call' }]);
	await site.submit('?page=jobs', 'resume');
	expect(await store.rows('jobs')).toMatchObject([{ paused_at: null }]);
	expect((await site.submit('?page=alerts', 'mute', { seconds: 3600 })).said).toContain(
		'Muted by on-call',
	);
	expect((await site.request('?page=actions')).said.match(/\. on-call/g)).toHaveLength(5);
});

test('a key is found by its business ID in any scope, or by itself', async () => {
	const { id, scope, businessId } = keyFromValue('b', ['shop', 42]);
	const key = { state: 'confirmed', origin: {}, retention_seconds: 60 };
	await insert(store, 'keys', [
		{ ...key, id: randomUUID(), scope: 'a' },
		{ ...key, id, scope, business_id: businessId, destination_id: 'ch_1' },
	]);
	for (const search of [' shop / 42 ', id.toUpperCase()]) {
		expect((await site.request(`?page=keys&search=${search}`)).said).toMatch(/Done ch_1/);
	}
	expect((await site.request('?page=keys&search=shop')).said).toContain('There is no key');
	expect((await site.request('?page=keys&search=undefined')).status).toBe(400);
});

test.each([
	['letter&id=abc', 400, 'must be a whole number'],
	['letter&id=99', 404, 'There is no letter 99'],
	['letters&view=soon', 400, 'Use one of'],
	['letters&queue=%00&search=%00&reason=%ED%A0%80', 200, 'No letter'],
	['jobs&from=-1', 400, 'whole number'],
	['progress&done=x', 404, 'no such replay'],
	['constructor', 404, 'no such page'],
])('the address %s is answered with %i', async (query, status, words) => {
	expect(await site.request(`?page=${query}`)).toMatchObject({
		status,
		said: expect.stringContaining(words),
	});
});

test('health fails for a job that is down, a stopped watchdog and a lost database', async () => {
	const health = async (from = site) => {
		const { status, body } = await from.request('?page=health');
		return { status, ...JSON.parse(body) };
	};
	expect(await health()).toMatchObject({ status: 200, watchdog: 'none' });
	await insert(store, 'watchdogs', [{ id: 'w' }]);
	await insert(store, 'jobs', [{ name: 'sync', late_at: ago(1) }]);
	expect(await health()).toMatchObject({ status: 503, watchdog: 'running', jobsDown: 1 });
	await site.submit('?page=jobs', 'pause');
	expect(await health()).toMatchObject({ status: 200 });
	await store.advance(61);
	expect(await health()).toMatchObject({ status: 503, watchdog: 'stopped' });

	const down = await hostDashboard(
		sharedDatabase(readDatabaseSettings(downCredentials.reliabilityPostgres)),
	);
	expect(await health(down)).toMatchObject({ status: 503, database: 'down' });
	for (const page of ['overview', 'export', 'metrics']) {
		const { status, body } = await down.request(`?page=${page}`);
		expect([status, body]).toEqual([
			503,
			expect.stringContaining('Postgres refused the connection'),
		]);
	}
});

test('a removed watchdog can be forgotten, but not one that has come back', async () => {
	await insert(store, 'watchdogs', [{ id: 'old', seen_at: ago(5) }]);
	const stale = await site.form('?page=alerts', 'value="forgetWatchdog"');
	await insert(store, 'watchdogs', [{ id: 'new' }]);
	expect((await stale.send({ action: 'forgetWatchdog' })).said).toContain('running again');

	await store.advance(61);
	expect((await site.request('?page=health')).status).toBe(503);
	const { said } = await site.submit('?page=alerts', 'forgetWatchdog');
	expect(said).toContain('No watchdog is running');
	expect((await site.request('?page=health')).status).toBe(200);
});

test('markup in any field stays text in pages, metrics and CSV', async () => {
	const x = `=1+1"'></textarea></title><xss onload=a>\\`;
	const url = 'javascript:alert(1)';
	const [id, at] = [randomUUID(), ago(1)];
	const report = {
		workflowName: x,
		node: x,
		message: x,
		reason: x,
		severity: 'high',
		executionId: x,
		executionUrl: url,
	};
	await addLetters(store, 2, (n) => ({
		...{
			queue: x,
			reason: x,
			message: x,
			business_id: x,
			workflow_name: x,
			node: x,
			execution_id: x,
		},
		...{ class: n ? 'unknown' : 'permanent', execution_url: n ? url : `https://n8n.example/${x}` },
		...{
			payload: JSON.stringify({ [x]: 'FAKE-private' }),
			original_payload: JSON.stringify({ x }),
		},
		history: [{ at, reason: x, message: x, node: x, status: x }],
		actions: [{ at, action: x, by: x, note: x }],
	}));
	const origin = { executionUrl: url };
	await insert(store, 'keys', [
		{
			id,
			scope: x,
			state: 'confirmed',
			business_id: x,
			destination_id: x,
			result: JSON.stringify(x),
			origin,
			retention_seconds: 1,
		},
	]);
	await insert(store, 'circuits', [{ name: x, state: 'open', last_failure: x }]);
	await insert(store, 'jobs', [
		{
			name: `${x}\n`,
			fault: 'failed',
			faulted_at: at,
			message: x,
			origin,
			expectation: { cron: x },
		},
	]);
	await insert(store, 'limiters', [{ id, kind: 'rate', name: x, capacity: 5, period_seconds: 1 }]);
	await insert(store, 'error_groups', [{ id, quiet_at: ago(-5), latest: report }]);
	await insert(store, 'failures', [{ id, group_id: id, report }]);
	await insert(store, 'incidents', [
		{
			kind: 'circuit',
			subject: x,
			problem: 'open',
			facts: { message: x },
			muted_until: ago(-5),
			muted_by: x,
		},
	]);
	await insert(store, 'receipts', [{ id, actor: x, action: x, outcome: x, letters: [1] }]);
	await appendLog(
		store.db,
		[{ ...report, time: at, level: 'info', event: x, businessId: x, fields: { x } }],
		60,
	);

	const typed = new URLSearchParams({ search: x, queue: x, reason: x, event: x });
	const needsId = { letter: 'id=1', error: `id=${id}`, progress: `done=${id}` };
	const queries = [...PAGES.keys()].map((page) => `?page=${page}&${needsId[page] ?? ''}`);
	for (const query of [...queries, ...queries.map((q) => `${q}&${typed}`), '?page=letter&id=2']) {
		const { status, body, said } = await site.request(query);
		expect(status, query).toBe(200);
		expect(said, query).toContain(query.includes('search') ? 'Reliability' : x);
		expect(body, query).not.toMatch(/<xss|1"'|javascript:/);
	}

	const metrics = (await site.request('?page=metrics')).body;
	const sample = /^(# .*|\w+(\{(\w+="([^"\\\n]|\\["\\n])*",?)+\})? [\d.]+)$/;
	for (const line of metrics.trimEnd().split('\n')) expect(line).toMatch(sample);
	expect(metrics).toContain(`reliability_letters{queue=${JSON.stringify(x)},status="pending"} 2`);
	expect(metrics).not.toContain('FAKE-private');

	const csv = (await site.request('?page=export&format=csv')).body;
	expect(csv).toContain(`1,"'${x.replaceAll('"', '""')}",`);
	expect(csv).not.toMatch(/,"?=/);
});

test('alerts link to a dashboard that can act, and to a read-only one only for lack of that', async () => {
	const address = async () => (await store.rows('settings')).map(({ value }) => value);
	await recordDashboardUrl(store.db, 'read-only', false);
	expect(await address()).toEqual(['read-only']);
	await recordDashboardUrl(store.db, 'full', true);
	await recordDashboardUrl(store.db, 'read-only', false);
	await forgetDashboardUrl(store.db, 'read-only');
	expect(await address()).toEqual(['full']);
});
