export type Encoding = 'hex' | 'base64' | 'base64url';

/** Decodes strictly. `Buffer.from` skips what it cannot read, so junk would pass as a short value. */
export function decode(text: string, encoding: Encoding): Buffer | undefined {
	const bytes = Buffer.from(text, encoding);
	const plain = (spelling: string) =>
		encoding === 'hex' ? spelling.toLowerCase() : spelling.replace(/={1,2}$/, '');
	return bytes.length && plain(bytes.toString(encoding)) === plain(text) ? bytes : undefined;
}
