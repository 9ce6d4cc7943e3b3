/** Text that a Postgres text or jsonb column accepts: bounded, with no NUL or lone surrogate. */
export function storable(text: string, limit: number): string {
	const cut = text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
	return cut.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** The start of a text, cut between words, because half a token or card number escapes redaction. */
export function beginning(text: string, limit: number): string {
	if (text.length <= limit) return text;
	const kept = Math.max(limit - 200, 0);
	const end = text.slice(kept, limit - 1).replace(/[\w.~+/=-]*(?:(?<=\d) [\d -]*)?$/, '');
	return `${text.slice(0, kept)}${end}…`;
}
