import { generateKeyPairSync } from 'node:crypto';
import { TriggerContext } from 'n8n-core';
import { describe, expect, test, vi } from 'vitest';
import { readDatabaseSettings } from '../../lib/n8n/credential.ts';
import { claimNode, httpError } from '../support/canvas.mjs';
import { useDatabase } from '../support/database.mjs';
import { node, ourNodes, prepare, run } from '../support/engine.mjs';
import { TEXT_SECRET } from '../support/signers.mjs';
import { webhookItem } from '../support/webhook.mjs';

const store = useDatabase();

const ORDER = { id: 'ord-1', amount: 5, email: 'a@example.com', headers: { 'x-id': 'd-1' } };

async function runNodes(nodes, options) {
	const credentials = { ...store.credentials, webhookSigningSecret: { secret: TEXT_SECRET } };
	return await run({ nodes, input: [ORDER], credentials, ...options });
}

/** What one node put out, or else its error with the advice. */
async function outcome(type, parameters, options) {
	const { error, json } = await runNodes([node('Node', type, parameters)], options);
	return error ? `${error.message}. ${error.description}` : json('Node');
}

describe('every number, switch and choice', () => {
	const named = { scope: 'a', keyFields: 'id', circuit: 'a', job: 'a', limiter: 'a', queue: 'a' };
	/** The value under which each node reads the most of its fields. */
	const WIDEST = {
		select: 'filter',
		expect: 'interval',
		destination: 'postgres',
		provider: 'custom',
	};
	const MORE = {
		...named,
		...WIDEST,
		safeToRepeat: true,
		signatureHeader: 'x',
		timestampSource: 'header',
		timestampName: 't',
	};
	const TYPED = {
		number: (field) => ` ${field.default ?? 1}\u00a0`,
		boolean: (field) => (field.default ? ' Yes ' : 'FALSE'),
		options: (field) =>
			` ${field.options.find((o) => o.value === field.default).name.toUpperCase()} `,
		multiOptions: (field) => field.options.map((o) => o.value.toUpperCase()).join(' ; '),
	};

	/** These are read only in an outage, for a batch in parts, and for a valid request. */
	const READ_LATER = ['check whenDatabaseDown', 'acquire checkWiring', ' largeNumbersAsText'];

	const isShown = ({ displayOptions }, values) =>
		Object.entries(displayOptions?.show ?? {}).every(([name, wanted]) =>
			wanted.some((each) => typeof each === 'object' || each === values[name.replace('/', '')]),
		);

	/** Each field that takes an expression, with a function that puts a value in its place. */
	function fieldsOf(properties, base) {
		const values = { ...Object.fromEntries(properties.map((p) => [p.name, p.default])), ...base };
		return properties
			.filter((property) => isShown(property, values))
			.flatMap((top) => {
				if (top.type === 'collection')
					return top.options.map((field) => [field, (v) => ({ [top.name]: { [field.name]: v } })]);
				if (top.type !== 'fixedCollection') return [[top, (v) => ({ [top.name]: v })]];
				const row = (field, v) => ({ [top.name]: { values: [{ job: 'a', [field.name]: v }] } });
				return top.options[0].values.map((field) => [field, (v) => row(field, v)]);
			})
			.filter(([field]) => field.type in TYPED && !field.noDataExpression);
	}

	/** Everything that the node says about its settings: an error, or hints where it must go on. */
	async function complaints(type, parameters) {
		const subject = node('Node', type, parameters);
		if (type.endsWith('Trigger')) {
			const { workflow, additionalData } = prepare({
				nodes: [],
				start: { ...subject, name: 'Start' },
				credentials: store.credentials,
			});
			const context = new TriggerContext(
				workflow,
				workflow.getNode('Start'),
				additionalData,
				'trigger',
				'activate',
				() => {},
			);
			return await ourNodes[type].trigger.call(context).then(
				async ({ closeFunction }) => (await closeFunction(), ''),
				(error) => error.message,
			);
		}
		const failing =
			['backoffWait', 'deadLetterWrite', 'errorReport'].includes(type) ||
			parameters.operation === 'pause';
		const { json, binary } = webhookItem({ headers: {}, body: '{}' });
		const items = [failing ? { json: httpError(429) } : { json: { ...json, ...ORDER }, binary }];
		const { error, hints } = await runNodes([subject], { items });
		return [error?.message ?? '', ...hints('Node')].join('\n');
	}

	const cases = Object.entries(ourNodes).flatMap(([type, { description }]) => {
		const operations = description.properties.find(({ name }) => name === 'operation')?.options;
		return (operations ?? [{}])
			.map(({ value: operation }) => {
				const base = { ...MORE, operation, firstDelaySeconds: 0 };
				return [type, operation ?? '', base, fieldsOf(description.properties, base)];
			})
			.filter(([, , , fields]) => fields.length > 0);
	});

	test.each(cases)(
		'of %s %s is read from text, or named',
		async (type, operation, base, fields) => {
			for (const [field, place] of fields) {
				if (READ_LATER.includes(`${operation} ${field.name}`)) continue;
				const said = (value) => complaints(type, { ...base, ...place(value) });
				const label = `'${field.displayName}'`;
				expect.soft(await said(TYPED[field.type](field))).not.toContain(label);
				expect.soft(await said('={{ "1,5" }}'), label).toContain(label);
			}
		},
	);
});

describe('the same result as clean input', () => {
	const cases = [
		[
			'Key Fields',
			(keyFields) => outcome('idempotencyKey', { operation: 'deriveKey', scope: 'a', keyFields }),
			'id, headers.x-id',
			[
				' id ;; headers.x-id, ',
				'id\r\nheaders.X-ID',
				'id\theaders["X-Id"]',
				'id，headers.x-id',
				"“id”, 'headers.x-id'",
				'["id", "headers.x-id"]',
				"={{ $json.id }} {{ $json.headers['x-id'] }}",
				'={{ ["id", "headers.x-id"] }}',
			],
		],
		[
			'Scope',
			(scope) => outcome('idempotencyKey', { operation: 'deriveKey', scope, keyFields: 'id' }),
			'café',
			[' CAFÉ\n', 'cafe\u0301'],
		],
		[
			'Treat as Transient',
			async (transientMatches) => {
				const options = { transientMatches };
				const input = [409, 410, 499, 500, 504, 520].map(httpError);
				input.push(httpError({ status: 422, message: 'Try  again' }));
				const { json } = await runNodes([node('Node', 'backoffWait', { maxRetries: 0, options })], {
					input,
				});
				return json('Node', 1).map(({ failure }) => failure.class);
			},
			'409, 500-599, try again',
			[
				'409 500-599; TRY AGAIN',
				'409 500 – 599\n"try again"',
				'409/5XX, try\u00a0again',
				'HTTP 409 or 500 to 599, try again',
				'４０９，５００－５９９，try again',
				'409, 500+, try again, (#410)',
				'409 | >= 500, try again',
				'409, 50x-59x, try again',
				'[409, "5xx", "try again"]',
				'={{ [409, "500..599", "try again"] }}',
			],
		],
		[
			'Also Redact',
			async (redactFields) => {
				const parameters = { destination: 'postgres', fields: '*', options: { redactFields } };
				await outcome('structuredLog', parameters);
				return (await outcome('structuredLog', { operation: 'getAll', limit: 1 }))[0].fields;
			},
			'email, amount',
			['EMAIL;Amount', 'email amount', 'email phone amount', '"email", "amount"'],
		],
		[
			'Fields',
			async (fields) => {
				await outcome('structuredLog', { destination: 'postgres', fields });
				return (await outcome('structuredLog', { operation: 'getAll', limit: 1 }))[0].fields;
			},
			'id, amount',
			['id amount', 'ID; Amount'],
		],
		[
			'Cron Expression',
			async (cron) => {
				const fault = await outcome('heartbeat', { job: 'a', expect: 'cron', cron });
				const [job] = await store.rows('jobs');
				await store.sql('DELETE FROM $schema.reliability_jobs');
				return job?.due_at ?? fault;
			},
			'0 8,20 1 1-2 *',
			[' 0  8,20\t1 JAN-feb *\n', '0 0 8,20 1 1-2 ?', '0 8, 20 1 1 - 2 *', '“0 8,20 1 1–2 *”'],
		],
	];

	test.each(cases)('%s', async (_, resultOf, clean, spellings) => {
		const expected = await resultOf(clean);
		expect(expected).toBeTypeOf('object');
		for (const typed of spellings) expect.soft(await resultOf(typed), typed).toEqual(expected);
	});

	test('a field whose own name has a space or a wide comma', async () => {
		const input = [{ 'Order ID': 1, Order: 2, ID: 3, '金额，元': 4 }];
		const parameters = { operation: 'deriveKey', scope: 'a' };
		const keyOf = async (more) =>
			(await outcome('idempotencyKey', { ...parameters, ...more }, { input }))[0].idempotency.key;
		expect(await keyOf({ keyFields: 'Order ID, 金额，元' })).toBe(
			await keyOf({ keyFrom: 'expression', key: '={{ [1, 4] }}' }),
		);
	});

	test('a date', async () => {
		await outcome('structuredLog', { destination: 'postgres' });
		await store.sql(`UPDATE $schema.reliability_log SET at = '2027-01-31 13:30:00.5Z'`);
		const settings = { timezone: 'Europe/Berlin' };
		for (const typed of [
			'2027-01-31T14:30:00',
			' 2027-01-31 14:30\n',
			'2027/1/31 14:30',
			'2027-01-31 13:30:00 UTC',
			'2027-01-31 08:30 -05:00',
			'2027-01-31 22:30:00 Asia/Tokyo',
			'31.01.2027, 14:30',
			'1/31/2027 2:30 PM',
			'31 jan 2027 14:30',
			'Sunday, January 31st, 2027 at 2:30 p.m.',
			'Sun, 31 Jan 2027 13:30:00 GMT',
			'Sun Jan 31 2027 14:30:00 GMT+0100 (Central European Standard Time)',
			'1801402200',
			'={{ 1801402200000 }}',
			'={{ DateTime.utc(2027, 1, 31, 13, 30) }}',
		]) {
			const found = (filters) =>
				outcome('structuredLog', { operation: 'getAll', filters }, { settings });
			expect.soft(await found({ since: typed }), typed).toHaveLength(1);
			expect.soft(await found({ until: typed }), typed).toEqual([]);
		}
	});
});

describe('a message that names the item, the field and what to do', () => {
	const claim = (parameters) => ['idempotencyKey', claimNode(parameters).parameters];
	const compare = (compareFields) => claim({ options: { compareFields } });
	const rule = (transientMatches) => ['backoffWait', { options: { transientMatches } }];
	const since = (since) => ['structuredLog', { operation: 'getAll', filters: { since } }];
	const cron = (cron) => ['heartbeat', { job: 'a', expect: 'cron', cron }];

	test.each([
		[...claim({ keyFields: 'id amount' }), /'id, amount'. Write that in 'Key Fields'/],
		[...compare('id, Amount'), /'Compare Fields'.*'amount'. Write that/],
		[...compare('id, amount email'), /'Compare Fields'.*'amount, email'. Write that/],
		[...claim({ options: { leaseSeconds: '1,500' } }), /'Lease.*Write digits only/],
		[...claim({ options: { leaseSeconds: '={{ $json.none }}' } }), /'Lease.*must be a number/],
		[...rule('<500'), /'Treat as Transient' has "<500".*such as 409/],
		[...rule('409 599-500'), /'Treat as Transient' has "409 599-500"/],
		[...since('01/02/2027'), /'Since'.*day first or with the month first.*year first/],
		[...since('12-05'), /'Since' is not a date.*year first/],
		[...since('2027-02-30'), /'Since' is not a date/],
		[...since('31 Jan 2027 14:30 IST'), /'Since' is not a date/],
		[...cron('0 2 * *'), /'Cron Expression'.*five fields.*such as/],
	])('%s (%#)', async (type, parameters, message) => {
		const said = await outcome(type, parameters);
		expect(said).toMatch(message);
		expect(said).toContain('[item 0]');
	});

	test('leaves the other items to go on, and keeps the bad one', async () => {
		const options = { leaseSeconds: '={{ $json.lease }}' };
		const input = [' 60 ', 'a minute', '６０'].map((lease, id) => ({ id, lease }));
		const { json } = await runNodes([claimNode({ options }, { onError: 'continueErrorOutput' })], {
			input,
		});
		expect(json('Claim').map(({ id }) => id)).toEqual([0, 2]);
		expect(json('Claim', 3)).toEqual([
			{ ...input[1], error: expect.stringMatching(/'Lease.*\[item 1\]/) },
		]);
	});
});

describe('the Postgres credential', () => {
	const clean = { host: '::1', database: 'shop', user: 'app', password: ' a b ' };
	const tunnel = { sshTunnel: true, sshHost: 'bastion', sshUser: 'n8n', sshPassword: 'a' };
	const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
	const pem = privateKey.export({
		type: 'sec1',
		format: 'pem',
		cipher: 'aes-128-cbc',
		passphrase: 'a',
	});
	const byKey = { ...tunnel, sshAuthenticateWith: 'privateKey', privateKey: pem, passphrase: 'a' };
	const read = (fields) => {
		const { tunnel, ...settings } = readDatabaseSettings({ ...clean, ...fields });
		return { ...settings, tunnel: tunnel?.id };
	};

	test.each([
		[
			{},
			{
				host: ' [::1]\u200b',
				port: ' 5432 ',
				user: 'app\n',
				password: ' a b \r\n',
				ssl: 'Disable',
			},
		],
		[{ allowUnauthorizedCerts: true }, { allowUnauthorizedCerts: 'true' }],
		[tunnel, { sshTunnel: 'true', sshPort: '22', sshPassword: 'a\n' }],
		[byKey, { privateKey: pem.replaceAll('\n', ' '), passphrase: 'a\n' }],
		[byKey, { privateKey: `"${pem.replaceAll('\n', '\\r\\n  ')}"` }],
	])('is the same as it is pasted (%#)', (fields, pasted) => {
		expect(read({ ...fields, ...pasted })).toEqual(read(fields));
	});

	test('hands on an encrypted key that lost its line ends in a form that opens', async () => {
		const ssh = { getSSHClient: vi.fn().mockRejectedValue(new Error('closed')) };
		const fields = { ...clean, ...byKey, privateKey: pem.replaceAll('\n', ' ') };
		await expect(readDatabaseSettings(fields, ssh).tunnel.open()).rejects.toThrow('closed');
		expect(ssh.getSSHClient.mock.lastCall[0].privateKey).toBe(pem);
	});

	test.each([
		[{ host: 'postgres://app:FAKE@db/shop' }, "'Host' holds more than a host name"],
		[{ host: 'db:5432' }, "'Host' holds more than a host name"],
		[{ ...tunnel, sshHost: 'n8n@bastion' }, "'SSH Host' holds more than a host name"],
		[
			{ ...byKey, privateKey: '~/.ssh/id_ed25519' },
			"'Private Key' is not a key in PEM or OpenSSH form",
		],
	])('names what is wrong (%#)', (fields, message) => {
		expect(() => read(fields)).toThrow(expect.objectContaining({ message }));
	});
});
