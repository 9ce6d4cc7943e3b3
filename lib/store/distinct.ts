/**
 * SQL for the different values of a column, as `value`, found by stepping through an index from one to
 * the next without reading the rows between. `order` names that index's columns.
 */
export function distinctSql(table: string, column: string, condition = 'true', order = column) {
	const first = (after: string) =>
		`SELECT ${column} FROM ${table} WHERE ${condition} ${after} ORDER BY ${order} LIMIT 1`;
	return `WITH RECURSIVE step (value) AS (
		(${first('')}) UNION ALL SELECT (${first(`AND ${column} > step.value`)}) FROM step WHERE value IS NOT NULL
	) SELECT value FROM step WHERE value IS NOT NULL`;
}
