import { readFileSync } from 'node:fs';
import { describe } from 'vitest';
import { restrictAccess } from '../support/database.mjs';
import { query, startPgBouncer } from '../support/servers.mjs';

// Every engine test that uses the store runs again as in a locked-down production database.
const url = new URL((await startPgBouncer()).url);
url.username = `worker_${process.pid}_${Date.now()}`;
url.password = 'worker';
await query(process.env.TEST_DATABASE_URL, `CREATE ROLE ${url.username} LOGIN PASSWORD 'worker'`);
restrictAccess(url.href);

for (const [path, load] of Object.entries(import.meta.glob('../engine/*.test.mjs'))) {
	if (!readFileSync(new URL(path, import.meta.url), 'utf8').includes('useDatabase()')) continue;
	describe(`${path} through PgBouncer, with a role that cannot create tables`, load);
}
