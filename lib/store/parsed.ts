import { TypeOverrides, types } from 'pg';

/**
 * Selects JSON that is stored as text, so that it is parsed as each row arrives. Kept until the last row,
 * the texts would fill V8's old heap. A cast to `json` would make Postgres parse them too, while one to
 * `varchar`, which no column has, costs nothing.
 */
export const parsedSql = (text: string) => `${text}::varchar`;

export const parsers = new TypeOverrides();
parsers.setTypeParser(types.builtins.VARCHAR, JSON.parse);
