import { listReceipts } from '../../../lib/store/receipts.ts';
import { pageOf, type Page, type Visit } from '../visit.ts';

export async function actionsPage({ db, query }: Visit): Promise<Page> {
	const data = await pageOf(query, (page) => listReceipts(db, page));
	return { view: 'actions', title: 'Actions taken here', section: 'overview', data };
}
