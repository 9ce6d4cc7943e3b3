import type { Summary } from './samples.mts';

type Cell = string | number | boolean | Summary | undefined;

/** One line of the table that `table` names. Its other keys are the column headings. */
export type Row = { table: string } & Record<string, Cell>;

const figure = (value: number) =>
	value.toLocaleString('en-US', { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });

function textOf(cell: Cell) {
	if (typeof cell === 'number') return figure(cell);
	if (typeof cell === 'boolean') return cell ? 'yes' : 'NO';
	if (typeof cell !== 'object') return cell ?? '';
	const spread = cell.samples.length > 1 ? ` (${figure(cell.min)}–${figure(cell.max)})` : '';
	return figure(cell.median) + spread;
}

function tableOf(rows: Row[]) {
	const headings = [...new Set(rows.flatMap(({ table, ...cells }) => Object.keys(cells)))];
	const lines = [headings, ...rows.map((row) => headings.map((name) => textOf(row[name])))];
	const widths = headings.map((_, at) => Math.max(...lines.map((line) => line[at]!.length)));
	return lines
		.toSpliced(
			1,
			0,
			widths.map((width) => '-'.repeat(width)),
		)
		.map((line) => `| ${line.map((text, at) => text.padEnd(widths[at]!)).join(' | ')} |`)
		.join('\n');
}

/** Markdown. A repeated figure reads "median (lowest–highest)". */
export const tablesOf = (rows: Row[]) =>
	[...Map.groupBy(rows, ({ table }) => table)]
		.map(([title, own]) => `### ${title}\n\n${tableOf(own)}`)
		.join('\n\n');
