import { startPostgres } from '../../scripts/runtime/postgres.mts';
import { startBroker } from './broker.mjs';

/** Runs once in vitest's own process. Test files inherit the variables that it sets. */
export default async function setup() {
	const postgres = process.env.TEST_DATABASE_URL ? undefined : await startPostgres();
	process.env.TEST_DATABASE_URL ||= postgres.url;
	const broker = await startBroker(process.env.TEST_DATABASE_URL);
	process.env.TEST_BROKER_URL = broker.url;
	return async () => {
		await broker.close();
		await postgres?.kill();
	};
}
