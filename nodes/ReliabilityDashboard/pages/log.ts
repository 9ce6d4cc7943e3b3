import { LOG_LEVELS } from '../../../lib/policy/log-record.ts';
import { searchLog } from '../../../lib/store/log.ts';
import { pageBefore, type Page, type Visit } from '../visit.ts';

export async function logPage({ db, query }: Visit): Promise<Page> {
	const fields = {
		search: query.text('search'),
		event: query.text('event'),
		level: query.choice('level', LOG_LEVELS),
	};
	const filter = { businessId: fields.search, event: fields.event, level: fields.level };
	const paging = await pageBefore(query, (limit, beforeId) =>
		searchLog(db, { ...filter, beforeId }, limit),
	);
	const data = { ...paging, fields, levels: LOG_LEVELS };
	return { view: 'log', title: 'Log', section: 'log', data };
}
