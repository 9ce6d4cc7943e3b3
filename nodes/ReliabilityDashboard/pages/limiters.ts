import { listLimiters } from '../../../lib/store/limiters.ts';
import { pageOfFirst, type Page, type Visit } from '../visit.ts';

export async function limitersPage({ db, query }: Visit): Promise<Page> {
	const data = await pageOfFirst(query, (limit) => listLimiters(db, limit));
	return { view: 'limiters', title: 'Limiters', section: 'limiters', data };
}
