import { execFileSync } from 'node:child_process';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { Database } from '../../lib/store/database.ts';
import { schemaScript } from '../../lib/store/migrate.ts';
import { MIGRATIONS } from '../../lib/store/migrations/list.ts';
import { orderCanvas, vendor } from '../support/canvas.mjs';
import { credentialFor, useDatabase } from '../support/database.mjs';
import { node, resume, run } from '../support/engine.mjs';
import { replayOnce } from '../support/replay.mjs';
import { SAMPLE, writeSample } from '../support/sample-store.mjs';
import { postgresProgram, until } from '../support/servers.mjs';
import { WAITING_SAMPLES } from '../support/waiting-sample.mjs';

const store = useDatabase();
const FIXTURES = join(import.meta.dirname, '../fixtures');
const processOn = (fields) =>
	new Database(readDatabaseSettings({ ...store.credential, ...fields }));

test('ten processes on an empty database migrate once', async () => {
	await store.sql('DROP SCHEMA $schema CASCADE');
	const processes = Array.from({ length: 10 }, () => processOn());
	await Promise.all(processes.map((db) => db.query('SELECT')));
	expect((await store.rows('migrations')).map(({ id }) => id)).toEqual(
		MIGRATIONS.map(({ id }) => id),
	);
	await Promise.all(processes.map((db) => db.close()));
});

test("an old release works beside a newer one's tables, unless they are marked as breaking", async () => {
	await store.sql('INSERT INTO $schema.reliability_migrations VALUES (900, false)');
	expect(await processOn().query('SELECT 1 AS one')).toEqual([{ one: 1 }]);
	await store.sql('INSERT INTO $schema.reliability_migrations VALUES (901, true)');
	await expect(processOn().query('SELECT')).rejects.toThrow('upgraded by a newer release');
});

test('the script for administrators applies only what is missing', async () => {
	await store.sql('DROP SCHEMA $schema CASCADE');
	await store.admin.query(schemaScript(store.schema));
	await writeSample(store.credentials);
	const before = await store.rows('letters');
	await store.admin.query(schemaScript(store.schema));
	expect(await store.rows('letters')).toEqual(before);
	expect(await store.rows('migrations')).toHaveLength(MIGRATIONS.length);
});

/** Loads SQL into a new database, and checks that the sample in it is whole and still works. */
async function expectSampleIn(psqlArguments, input, schema) {
	const url = new URL(process.env.TEST_DATABASE_URL);
	url.pathname = `restored_${store.schema}`;
	await store.sql(`CREATE DATABASE ${url.pathname.slice(1)}`);
	execFileSync(
		await postgresProgram('psql'),
		['-q', '-v', 'ON_ERROR_STOP=1', ...psqlArguments, url.href],
		{ input },
	);
	const credentials = { reliabilityPostgres: credentialFor(url.href, { schema }) };
	const db = new Database(readDatabaseSettings(credentials.reliabilityPostgres));
	const queue = async (parameters) =>
		(await run({ nodes: [node('Queue', 'deadLetterQueue', parameters)], credentials })).items(
			'Queue',
		);

	const letters = await queue({ operation: 'getAll', options: { includeBinary: true } });
	expect(letters.map(({ json, binary }) => ({ json: json.payload, binary }))).toEqual([
		SAMPLE.declined,
		SAMPLE.timedOut,
	]);
	const charge = vendor();
	const canvas = orderCanvas(charge);
	const again = await run({ ...canvas, items: [SAMPLE.charged, SAMPLE.timedOut], credentials });
	expect(again.json('Claim', 1)).toMatchObject([{ idempotency: { destinationId: 'ch_charged' } }]);
	expect(again.json('Claim', 2)).toMatchObject([{ id: 'timed-out' }]);

	await queue({ operation: 'replay', select: 'filter' });
	await replayOnce({ credentials }, 'charge', canvas);
	expect(charge.calls).toMatchObject([SAMPLE.declined]);
	await db.close();
	return credentials;
}

test.each(readdirSync(FIXTURES).filter((name) => name.endsWith('.sql')))(
	'data that a release stored still opens: %s',
	async (name) => {
		const credentials = await expectSampleIn(['-f', join(FIXTURES, name)], '', 'reliability');
		if (name === 'schema-1.sql') return;
		const nodes = [
			node('Job', 'heartbeat', { operation: 'getStatus', job: 'nightly-sync' }),
			node('Throttle', 'throttle', { limiter: 'crm-api' }),
			node('Log', 'structuredLog', { operation: 'getAll' }),
		];
		const { json } = await run({ nodes, credentials });
		expect(json('Job')).toMatchObject([{ heartbeat: { count: 1 } }]);
		expect(json('Log')).toMatchObject([{ event: 'invoice.saved', businessId: '4471' }]);
	},
);

test('pg_dump and restore keep letters and keys', async () => {
	await writeSample(store.credentials);
	const dump = execFileSync(await postgresProgram('pg_dump'), [
		'-n',
		store.schema,
		process.env.TEST_DATABASE_URL,
	]);
	await expectSampleIn([], dump, store.schema);
});

/** Replaces the test's schema by a release's dump. The next process that uses it migrates it. */
async function restoreDump(name) {
	const dump = readFileSync(join(FIXTURES, name), 'utf8');
	await store.sql(`DROP SCHEMA $schema CASCADE`);
	await store.admin.query(`${dump}; ALTER SCHEMA reliability RENAME TO ${store.schema}; RESET ALL`);
}

async function migrateFully() {
	await using stack = new AsyncDisposableStack();
	const db = stack.adopt(processOn(), (each) => each.close());
	await db.query('SELECT');
	await until(
		'the last migration',
		async () => (await store.rows('migrations')).length === MIGRATIONS.length,
	);
}

const describeSchema = () =>
	store.sql(
		`SELECT replace(indexdef, $1, '') AS line FROM pg_indexes WHERE schemaname = $1
		UNION ALL SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
		FROM information_schema.columns WHERE table_schema = $1 ORDER BY 1`,
		[store.schema],
	);

test.each(['schema-1.sql', 'schema-5.sql'])(
	'%s migrates to the columns and indexes of a new store',
	async (name) => {
		await migrateFully();
		const expected = await describeSchema();
		await restoreDump(name);
		await migrateFully();
		expect(await describeSchema()).toEqual(expected);
	},
);

test('the key of a letter that 0.2.1 discarded is a duplicate after the upgrade', async () => {
	await restoreDump('schema-5.sql');
	await store.sql(
		`UPDATE $schema.reliability_letters SET status = 'discarded', closed_at = now() WHERE business_id = 'declined'`,
	);
	await migrateFully();
	const { json } = await run({
		...orderCanvas(vendor()),
		items: [SAMPLE.declined],
		credentials: store.credentials,
	});
	expect(json('Claim', 1)).toMatchObject([{ id: 'declined' }]);
});

test.each([
	['Backoff Wait', ['ord-1', 'ord-2', 'ord-2']],
	['Wait', ['ord-0', 'ord-1', 'ord-2']],
])('an execution that 0.2.1 left waiting in %s finishes', async (name, expectedCalls) => {
	const { data, keys } = JSON.parse(readFileSync(join(FIXTURES, 'waiting-0.2.1.json')))[name];
	await restoreDump('schema-5.sql');
	await store.sql(`TRUNCATE $schema.reliability_keys, $schema.reliability_letters CASCADE`);
	await store.sql(
		`INSERT INTO $schema.reliability_keys SELECT * FROM json_populate_recordset(NULL::$schema.reliability_keys, $1)`,
		[JSON.stringify(keys)],
	);
	await migrateFully();
	await store.advance((Date.parse(data.waitTill) - Date.now()) / 1000);
	vi.useFakeTimers({ toFake: ['Date'], now: new Date(data.waitTill), shouldAdvanceTime: true });
	onTestFinished(() => vi.useRealTimers());

	const charge = vendor({ 'ord-2': name === 'Wait' ? [422] : [503, 422] });
	const canvas = WAITING_SAMPLES[name].createCanvas(charge);
	const { error } = await resume(
		{ ...canvas, credentials: store.credentials, executionId: '1' },
		data,
	);
	expect([error, charge.ids()]).toEqual([undefined, expectedCalls]);
	expect(
		await store.sql('SELECT state FROM $schema.reliability_keys ORDER BY business_id'),
	).toEqual(['confirmed', 'confirmed', 'released'].map((state) => ({ state })));
	expect(await store.rows('letters')).toMatchObject([
		{ payload: JSON.stringify({ id: 'ord-2', amount: 100 }), class: 'permanent' },
	]);
});
