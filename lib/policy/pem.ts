const OLD_HEADER = /(?:Proc-Type|DEK-Info): ?\S+/g;

/** Restores the line ends of PEM blocks that were lost or escaped when they were pasted. */
export function pemBlocks(pasted: string): string[] {
	const blocks = pasted
		.replace(/\\[rn]/g, '\n')
		.matchAll(/-----BEGIN ([A-Z ]+)-----([^]*?)-----END \1-----/g);
	return [...blocks].map(([, label, body = '']) => {
		// An encrypted key of the old kind has two header lines, and then an empty one.
		const headers = body.match(OLD_HEADER) ?? [];
		const lines =
			body
				.replace(OLD_HEADER, '')
				.replace(/[\s\p{Cf}]/gu, '')
				.match(/.{1,64}/g) ?? [];
		const head = headers.length > 0 ? [...headers, ''] : [];
		return [`-----BEGIN ${label}-----`, ...head, ...lines, `-----END ${label}-----\n`].join('\n');
	});
}
