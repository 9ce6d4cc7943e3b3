const { rm, writeFile } = require('node:fs/promises');
const { src, dest } = require('gulp');

exports.clean = () => rm('dist', { recursive: true, force: true });

exports['build:icons'] = () =>
	src('{nodes,credentials}/**/*.{svg,json,eta,css}', { encoding: false }).pipe(dest('dist'));

exports['build:schema'] = () =>
	writeFile(
		'dist/schema.sql',
		require('./dist/lib/store/migrate.js').schemaScript('"reliability"'),
	);
