import js from '@eslint/js';
import { n8nCommunityNodesPlugin as community } from '@n8n/eslint-plugin-community-nodes';
import nodesBase from 'eslint-plugin-n8n-nodes-base';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** Imports point one way: nodes, lib/n8n, lib/store, then the pure folders. */
const layer = (files, ...group) => ({
	files,
	rules: { 'no-restricted-imports': ['error', { patterns: [{ group }] }] },
});

export default defineConfig(
	{ ignores: ['dist'] },
	{
		files: ['**/*.{js,cjs,mjs,ts,mts}'],
		extends: [js.configs.recommended, tseslint.configs.recommended],
		rules: {
			'no-undef': 'off',
			'@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
		},
	},
	{ files: ['*.js', '**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
	{
		files: ['{credentials,lib,nodes,scripts,bench}/**/*.{ts,mts}'],
		extends: [tseslint.configs.recommendedTypeChecked],
		languageOptions: { parserOptions: { projectService: true } },
		rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
	},
	{
		files: ['{nodes,credentials}/**/*.ts', 'package.json', 'nodes/**/*.node.json'],
		extends: [community.configs.recommendedWithoutN8nCloudSupport],
		rules: {
			// The package needs pg, so it is for self-hosted n8n.
			'@n8n/community-nodes/no-runtime-dependencies': 'off',
			// "prepare" builds the package when it is installed from a git URL.
			'@n8n/community-nodes/no-forbidden-lifecycle-scripts': 'off',
			'@n8n/community-nodes/no-overrides-field': 'off',
			// The package has no public address or mailbox to name.
			'@n8n/community-nodes/require-homepage': 'off',
			'@n8n/community-nodes/valid-author': 'off',
			// Each node has one resource, which its name already says.
			'@n8n/community-nodes/resource-operation-pattern': 'off',
			// A gate has no meaning as an AI tool, and the type offers no "false".
			'@n8n/community-nodes/node-usable-as-tool': 'off',
			// The dashboard needs its database and a login for visitors at once.
			'@n8n/community-nodes/single-credential-per-node': 'off',
			// lib/n8n/batch.ts turns every fault into an n8n error.
			'@n8n/community-nodes/require-node-api-error': 'off',
		},
	},
	{
		files: ['package.json', 'nodes/**/*.node.json'],
		languageOptions: { parser: tseslint.parser, parserOptions: { extraFileExtensions: ['.json'] } },
	},
	{
		files: ['nodes/**/*.ts', 'lib/n8n/**/*.ts'],
		plugins: { 'n8n-nodes-base': nodesBase },
		rules: {
			...nodesBase.configs.nodes.rules,
			'n8n-nodes-base/node-class-description-inputs-wrong-regular-node': 'off',
			'n8n-nodes-base/node-class-description-outputs-wrong': 'off',
			// Placeholders show field paths such as body.id, whose case matters.
			'n8n-nodes-base/node-param-placeholder-miscased-id': 'off',
			'n8n-nodes-base/node-class-description-credentials-name-unsuffixed': 'off',
		},
	},
	{
		files: ['credentials/**/*.ts'],
		plugins: { 'n8n-nodes-base': nodesBase },
		rules: {
			...nodesBase.configs.credentials.rules,
			'n8n-nodes-base/cred-class-field-documentation-url-miscased': 'off',
			// The credentials are not for an API, so their names do not end in "Api".
			'n8n-nodes-base/cred-class-field-name-unsuffixed': 'off',
			'n8n-nodes-base/cred-class-name-unsuffixed': 'off',
			'n8n-nodes-base/cred-class-field-display-name-missing-api': 'off',
			'@n8n/community-nodes/cred-class-name-suffix': 'off',
			'@n8n/community-nodes/cred-class-name-field-conventions': 'off',
		},
	},
	layer(['nodes/**/*.ts', 'credentials/**/*.ts'], 'pg', '../[A-Z]*/**'),
	layer(['lib/n8n/**/*.ts'], 'pg', '**/nodes/**'),
	layer(['lib/store/**/*.ts'], 'n8n-workflow', '**/n8n/**', '**/nodes/**'),
	layer(
		['lib/{core,policy,signature}/**/*.ts'],
		...['pg', 'n8n-workflow', '**/store/**', '**/n8n/**', '**/nodes/**'],
	),
);
