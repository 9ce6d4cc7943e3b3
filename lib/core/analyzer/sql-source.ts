/** Keywords that take a parenthesis, and built-in functions that write nothing. */
const READ_ONLY_CALLS = new Set(
	`select from where and or not in exists any all some on using join as values over filter by when then
	else case between like ilike union intersect except distinct lateral having limit offset top array row
	count sum avg min max coalesce nullif ifnull isnull greatest least cast convert extract lower upper trim
	length concat substring substr replace round floor ceil abs now date date_trunc date_format to_char
	to_date to_timestamp row_number rank dense_rank lag lead string_agg array_agg json_agg jsonb_agg
	json_build_object jsonb_build_object row_to_json unnest numeric decimal varchar char`.split(/\s+/),
);

const LITERALS_AND_COMMENTS = /'(?:[^'\\]|'')*'|--[^\n]*|\/\*(?!!)[^]*?\*\/|\{\{[^]*?\}\}/g;

const WRITE_KEYWORDS =
	/\b(insert|update|delete|merge|into|call|exec|execute|nextval|next\s+value)\b/;

/** Whether `query` is one SELECT that calls only allow-listed functions. `SELECT debit($1)` is not. */
export function isReadOnlySql(query: unknown): boolean {
	if (typeof query !== 'string') return false;
	const sql = query.replace(/^=/, '').replace(LITERALS_AND_COMMENTS, ' ').toLowerCase().trim();
	if (!/^(select|with)\b/.test(sql) || WRITE_KEYWORDS.test(sql) || /;\s*\S/.test(sql)) return false;
	return sql.matchAll(/([\w."`\]$]+)\s*\(/g).every(([, name]) => READ_ONLY_CALLS.has(name!));
}
