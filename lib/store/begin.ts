import type { Session } from './session.ts';

// The limit frees row locks that a vanished process holds. Compiling one of our statements takes longer
// than running it. SET LOCAL also suits PgBouncer.
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL jit = off`;

/**
 * What starts a transaction on this server. LZ4 stores large items twice as fast as Postgres's own
 * compression, so it is used where the server has it and no administrator has chosen otherwise.
 */
export async function beginSql(session: Session): Promise<string> {
	const offers = await session.query(
		`SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY(enumvals)`,
	);
	return offers.length > 0 ? `${BEGIN}; SET LOCAL default_toast_compression = lz4` : BEGIN;
}
