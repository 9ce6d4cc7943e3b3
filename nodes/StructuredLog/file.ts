import { constants } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, normalize } from 'node:path';
import type { IExecuteFunctions, ResolvedFilePath } from 'n8n-workflow';

/** Node.js splits a larger write, and another process could then append in the middle of a line. */
const WRITE_BYTES = 256 * 1024;

/** Appends lines through n8n's own file helpers, which hold to its access rules. */
export async function appendLines(
	{ helpers }: IExecuteFunctions,
	typed: string,
	lines: string[],
): Promise<void> {
	const path = normalize(typed.replace(/^["']|["']$/g, '').replace(/^~(?=\/)/, homedir()));
	if (!isAbsolute(path)) throw new Error("'File Path' must start at the root or with ~/");
	const allowed = (candidate: ResolvedFilePath) => {
		if (!helpers.isFilePathBlocked(candidate)) return candidate;
		throw new Error(
			"n8n does not allow this 'File Path'. Use a folder in N8N_RESTRICT_FILE_ACCESS_TO, by default ~/.n8n-files",
		);
	};
	const file = allowed(
		await helpers.resolvePath(path).catch(async () => {
			await helpers.ensureParentDirectoryWithoutFollowingSymlinks(
				allowed(path as ResolvedFilePath),
			);
			return await helpers.resolvePath(path);
		}),
	);

	// n8n writes text as Latin-1, so it is given bytes.
	const content = Buffer.from(`${lines.join('\n')}\n`);
	for (let from = 0; from < content.length;) {
		const end = content.indexOf('\n', from + WRITE_BYTES) + 1 || content.length;
		await helpers.writeContentToFile(file, content.subarray(from, end), constants.O_APPEND);
		from = end;
	}
}
