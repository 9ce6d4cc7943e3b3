import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

export default defineConfig({
	// n8n-core requires the CommonJS build, and the classes of the two builds differ.
	resolve: { alias: { 'n8n-workflow': createRequire(import.meta.url).resolve('n8n-workflow') } },
	test: {
		include: ['test/**/*.test.mjs'],
		globalSetup: ['test/support/global-setup.mjs'],
		setupFiles: ['test/support/file-setup.mjs'],
		env: { N8N_USER_FOLDER: join(tmpdir(), 'n8n-nodes-reliability-engine') },
		silent: 'passed-only',
		// Files take turns on the shared n8n instances.
		fileParallelism: false,
		testTimeout: 60_000,
		hookTimeout: 120_000,
	},
});
