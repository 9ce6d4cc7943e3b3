import { Problem } from '../policy/problem.ts';
import type { Session } from './session.ts';

/** Makes sure that the user may read and write every table, without writing anything. */
export async function checkPrivileges(db: Session): Promise<void> {
	const [lacking] = await db.query<{ name: string; privilege: string }>(
		`SELECT relname AS name, privilege
		FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
		WHERE relnamespace = $1::regnamespace AND relkind = 'r' AND relname LIKE 'reliability\\_%'
			AND relname <> 'reliability_migrations' AND NOT has_table_privilege(oid, privilege)`,
		[db.schema],
	);
	if (!lacking) return;
	throw new Problem(
		`The Postgres user lacks the ${lacking.privilege} privilege on ${lacking.name}`,
		'Grant SELECT, INSERT, UPDATE and DELETE on all tables in the schema',
	);
}
