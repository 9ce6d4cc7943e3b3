// A store is usually at rest, so its statistics say that no key is pending and no letter open, or even
// that a table is empty. They still say so after an outage has brought 100,000. Postgres would then read
// all of those for each row of a batch. These forms leave it only the plan that looks each row up.
// An empty list of IDs lets it use any partial index, so callers send none.

/** A batch's columns as rows. Their number is hidden, so that reading the table never looks cheaper. */
export const givenSql = (...arrays: string[]) =>
	`unnest(${arrays.map((array) => `(SELECT ${array})`).join()})`;

/** Joins a table's ID to a given one. Unlike `=`, it allows no merge with a scan of the whole index. */
export const isSql = (id: string, given: string) => `${id} = ANY(ARRAY[${given}])`;

/** A condition on rows that are found by their ID. It cannot make Postgres choose a partial index. */
export const checkedSql = (condition: string) => `coalesce(${condition}, false)`;
