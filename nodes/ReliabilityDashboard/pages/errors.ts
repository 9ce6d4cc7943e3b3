import { isUuid } from '../../../lib/policy/identifier.ts';
import { failuresPerHour, listErrorGroups, listFailures } from '../../../lib/store/error-groups.ts';
import { plotsOfHours } from '../plot.ts';
import { PAGE_SIZE, Refusal, pageOf, type Page, type Visit } from '../visit.ts';

export async function errorsPage({ db, query }: Visit): Promise<Page> {
	const [paging, hours] = await Promise.all([
		pageOf(query, (page) => listErrorGroups(db, page)),
		failuresPerHour(db),
	]);
	const data = { ...paging, failures: plotsOfHours(hours) };
	return { view: 'errors', title: 'Errors', section: 'errors', data };
}

export async function errorPage({ db, query }: Visit): Promise<Page> {
	const id = query.text('id');
	const rows = isUuid(id) ? await listFailures(db, id, PAGE_SIZE) : [];
	if (!rows[0]) {
		throw new Refusal(404, 'No failure of this group is stored', 'Old failures are deleted');
	}
	const data = { rows, failures: plotsOfHours(await failuresPerHour(db, id)) };
	return { view: 'error', title: rows[0].workflowName ?? 'Error', section: 'errors', data };
}
