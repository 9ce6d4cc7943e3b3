import { createRequire } from 'node:module';
import type {
	ICredentialsDecrypted,
	ICredentialTestFunctions,
	IExecuteFunctions,
	INodeCredentialDescription,
	INodeCredentialTestResult,
	IHookFunctions,
	ILoadOptionsFunctions,
	ITriggerFunctions,
	IWebhookFunctions,
	SSHTunnelFunctions,
} from 'n8n-workflow';
import { Database, sharedDatabase } from '../store/database.ts';
import { explain } from '../store/explain.ts';
import { checkPrivileges } from '../store/privileges.ts';
import { readDatabaseSettings } from './credential.ts';
import { getExecutionData } from './internals/engine.ts';

/** For a node's `credentials`. Its `methods` must then include `credentialTest`. */
export const postgresCredential: INodeCredentialDescription = {
	name: 'reliabilityPostgres',
	required: true,
	testedBy: 'reliabilityPostgresTest',
};

export const credentialTest = {
	async reliabilityPostgresTest(
		this: ICredentialTestFunctions,
		credential: ICredentialsDecrypted,
	): Promise<INodeCredentialTestResult> {
		let db: Database | undefined;
		try {
			db = new Database(readDatabaseSettings(credential.data ?? {}, this.helpers));
			await checkPrivileges(db);
			return { status: 'OK', message: 'Connected, and the tables are ready' };
		} catch (error) {
			const { message, advice } = explain(error);
			return { status: 'Error', message: `${message}. ${advice}` };
		} finally {
			await db?.close();
		}
	},
};

type Context =
	| IExecuteFunctions
	| IHookFunctions
	| ILoadOptionsFunctions
	| ITriggerFunctions
	| IWebhookFunctions;

// n8n gives webhook nodes no SSH helpers. The pool is shared with every other node, so it must get
// working ones whoever opens it, and n8n's context for credential tests has them.
function sshOf({ helpers }: Context): SSHTunnelFunctions {
	if ('getSSHClient' in helpers) return helpers;
	type Core = { CredentialTestContext: new () => { helpers: SSHTunnelFunctions } };
	const borrowed = () =>
		new (createRequire(__filename)('n8n-core') as Core).CredentialTestContext().helpers;
	return {
		getSSHClient: (login) => borrowed().getSSHClient(login),
		updateLastUsed: (client) => borrowed().updateLastUsed(client),
	};
}

/** The database of the node's credential. Nothing is opened before the first query. */
export async function connect(context: Context): Promise<Database> {
	const fields = await context.getCredentials(postgresCredential.name);
	return sharedDatabase(readDatabaseSettings(fields, sshOf(context)));
}

/** Short, so that work which took longer sees a credential that was edited meanwhile. */
const HANDED_ON_MS = 5000;

const handedOn = new WeakMap<object, Map<string, { db: Database; at: number }>>();

/** What a node's database is known by within one execution, to the nodes that have its credential. */
function handOver(context: IExecuteFunctions) {
	const { id } = context.getExecuteData().node.credentials?.[postgresCredential.name] ?? {};
	const execution = getExecutionData(context);
	return {
		known: handedOn.getOrInsertComputed(execution, () => new Map()),
		nameOf: (token: string | undefined) => `${id} ${token}`,
	};
}

/** Offers this run's database to the node that settles the items which carry `token`. */
export function handOn(context: IExecuteFunctions, token: string, db: Database): void {
	const { known, nameOf } = handOver(context);
	known.set(nameOf(token), { db, at: performance.now() });
}

/**
 * The database that the items' tokens came from, or else that of the node's credential. n8n takes
 * longer to read a credential than Postgres takes to confirm a key.
 */
export async function reconnect(
	context: IExecuteFunctions,
	tokens: Array<string | undefined>,
): Promise<Database> {
	const { known, nameOf } = handOver(context);
	const [token, ...others] = new Set(tokens);
	const offer = others.length === 0 ? known.get(nameOf(token)) : undefined;
	return offer && performance.now() - offer.at < HANDED_ON_MS ? offer.db : await connect(context);
}
