// Servers that a test file starts for itself. Each ends with the file.
import * as pgbouncer from '../../scripts/runtime/pgbouncer.mts';
import * as postgres from '../../scripts/runtime/postgres.mts';
import * as vendor from '../../scripts/runtime/vendor.mts';
import { fileCleanup } from './file-cleanup.mjs';

export { createCertificate } from '../../scripts/runtime/certificate.mts';
export { connectionOf, query } from '../../scripts/runtime/database.mts';
export { postgresProgram, program } from '../../scripts/runtime/programs.mts';
export { until } from '../../scripts/runtime/until.mts';

export const startPostgres = async (options) =>
	fileCleanup.adopt(await postgres.startPostgres(options), (server) => server.kill());

export const startPgBouncer = async (url = process.env.TEST_DATABASE_URL, settings) =>
	fileCleanup.adopt(await pgbouncer.startPgBouncer(url, settings), (server) => server.kill());

export const startVendor = async (options) =>
	fileCleanup.adopt(await vendor.startVendor(options), (server) => server.stop());
