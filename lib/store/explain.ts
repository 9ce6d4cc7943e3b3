import { Problem } from '../policy/problem.ts';
import { redact } from '../policy/redact.ts';

const IN_CREDENTIAL = 'in the Reliability Postgres credential';

/** Patterns over "code message", with what to tell the user. The first match counts. */
const CAUSES: Array<
	[RegExp, message: string, advice: string, temporary?: boolean, mayHaveCommitted?: boolean]
> = [
	[
		/^(ENOTFOUND|EAI_AGAIN)/,
		'The Postgres host was not found',
		`Check 'Host' ${IN_CREDENTIAL}`,
		true,
	],
	[
		/^(ECONNREFUSED|E(HOST|NET)UNREACH)/,
		'Postgres refused the connection or cannot be reached',
		`Check that it is running, and check 'Host' and 'Port' ${IN_CREDENTIAL}`,
		true,
	],
	[
		/^ERR_TLS_CERT_ALTNAME/,
		"The Postgres server's certificate is for another host",
		`Use the host name that is on the certificate in 'Host' ${IN_CREDENTIAL}`,
	],
	[
		/^\w*(CERT|UNABLE_TO_VERIFY)/,
		"The Postgres server's certificate could not be verified",
		`Paste the certificate of the authority that signed it into 'CA Certificate' ${IN_CREDENTIAL}, and check that it has not expired`,
	],
	[
		/does not support SSL/,
		'The Postgres server does not offer SSL',
		`Turn SSL on at the server, or disable 'SSL' and clear 'CA Certificate' ${IN_CREDENTIAL}`,
	],
	[
		/^28000 .*(pg_hba|SSL)/,
		'Postgres does not accept this user from this address, or requires SSL',
		`Set 'SSL' to Require ${IN_CREDENTIAL}, or allow the connection in pg_hba.conf`,
	],
	[
		/^28|SASL|password authentication/,
		'Postgres did not accept the user or password',
		`Check 'User' and 'Password' ${IN_CREDENTIAL}`,
	],
	[/^3D000|no such database/, 'The database does not exist', `Check 'Database' ${IN_CREDENTIAL}`],
	[
		/^42501/,
		'The Postgres user lacks a privilege',
		"Let the user create the schema and its tables, or have an administrator run the package's dist/schema.sql and grant USAGE on the schema and SELECT, INSERT, UPDATE and DELETE on its tables",
	],
	[
		/^25006/,
		'The database is read-only',
		`Point 'Host' ${IN_CREDENTIAL} at the primary server`,
		true,
	],
	[
		/^(53|57P0[34])/,
		'Postgres is starting, or is out of connections or space',
		"Try again shortly, and check the server's log",
		true,
	],
	[
		/^(ETIMEDOUT|55P03|57014|40)|timeout/i,
		'Postgres did not answer in time',
		`Check that it is running and not overloaded, and check 'Host' and 'Port' ${IN_CREDENTIAL}`,
		true,
		true,
	],
	[
		/^(ECONNRESET|EPIPE|57P|08|25P03)|connection (terminated|error)|not queryable/i,
		'The connection to Postgres was lost',
		'Try again. The next call opens a new connection.',
		true,
		true,
	],
];

export function codeOf(error: unknown): string {
	return (Object(error) as { code?: string }).code ?? '';
}

/** Says what is wrong with the database in the user's terms, quoting nothing of the credential. */
export function explain(error: unknown): Problem {
	if (error instanceof Problem) return error;
	const said = error instanceof Error ? error.message : String(error);
	const cause = CAUSES.find(([pattern]) => pattern.test(`${codeOf(error)} ${said}`));
	if (cause)
		return new Problem(cause[1], cause[2], { temporary: cause[3], mayHaveCommitted: cause[4] });
	return new Problem(
		`Postgres refused the request: ${redact(said, 300)}`,
		"Check the server's log",
	);
}
