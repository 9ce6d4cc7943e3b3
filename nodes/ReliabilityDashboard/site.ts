import type { IHookFunctions, INodeProperties, IWebhookFunctions, Logger } from 'n8n-workflow';
import { connect } from '../../lib/n8n/connect.ts';
import { readBoolean, readText } from '../../lib/policy/input.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { forgetDashboardUrl, recordDashboardUrl } from '../../lib/store/dashboard-address.ts';
import type { Database } from '../../lib/store/database.ts';

type Context = IHookFunctions | IWebhookFunctions;

export interface Login {
	user: string;
	password: string;
}

/** All that the pages need of n8n. */
export interface Site {
	/** The same in every process, and not to be guessed from outside. */
	id: string;
	timezone: string;
	logger: Logger;
	readOnly(): boolean;
	login(): Promise<Login>;
	connect(): Promise<Database>;
}

export const readOnlyField: INodeProperties = {
	displayName: 'Read-Only',
	name: 'readOnly',
	type: 'boolean',
	default: false,
	noDataExpression: true,
	description: 'Whether to refuse every action, so that visitors can only look and export',
};

function isReadOnly(context: Context): boolean {
	return readBoolean(context.getNodeParameter('options.readOnly', false), 'Read-Only');
}

async function readLogin(context: Context): Promise<Login> {
	const fields = await context.getCredentials('httpBasicAuth');
	const user = readText(fields.user, 'User');
	const password = readText(fields.password, 'Password');
	if (user && password) return { user, password };
	throw new Problem(
		'The dashboard does not work without a user and a password',
		"Fill in 'User' and 'Password' in its Basic Auth credential",
	);
}

/** Runs `change` with the configured address, which owes nothing to any request. It never throws. */
async function withAddress(context: Context, change: (db: Database, url: string) => Promise<void>) {
	if (context.getMode() === 'manual') return;
	try {
		const url = context.getNodeWebhookUrl('default')!.trim().replace(/\/$/, '');
		await change(await connect(context), url);
	} catch (error) {
		context.logger.warn(
			`The dashboard's address for alerts could not be updated: ${(error as Error).message}`,
		);
	}
}

const record = (context: Context) =>
	withAddress(context, (db, url) => recordDashboardUrl(db, url, !isReadOnly(context)));

/** Publishing needs a password. It does not need the database, whose absence the pages report. */
export async function announce(context: IHookFunctions): Promise<void> {
	await readLogin(context);
	await record(context);
}

export async function withdraw(context: IHookFunctions): Promise<void> {
	await withAddress(context, forgetDashboardUrl);
}

export function siteOf(context: IWebhookFunctions): Site {
	const { id, webhookId } = context.getNode();
	return {
		id: JSON.stringify([context.getInstanceId(), context.getWorkflow().id, id, webhookId]),
		timezone: context.getTimezone(),
		logger: context.logger,
		readOnly: () => isReadOnly(context),
		login: () => readLogin(context),
		async connect() {
			const db = await connect(context);
			// The database may have been down at publishing, or n8n may have moved since.
			if (db.isDue(`dashboard ${webhookId}`, 300)) void record(context);
			return db;
		},
	};
}
