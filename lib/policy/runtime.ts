import { Problem } from './problem.ts';

/** n8n's installer ignores `engines`, so an older Node.js would otherwise fail with a missing function. */
export function requireNode(version = process.versions.node): void {
	if (parseInt(version) >= 26) return;
	throw new Problem(
		`This package needs Node.js 26, and n8n runs on ${version}`,
		"Update Node.js, or use n8n's Docker image 2.38 or later",
	);
}
