import { isUuid } from '../../../lib/policy/identifier.ts';
import { MAX_KEY_LENGTH, keyFromValue } from '../../../lib/policy/key.ts';
import { listScopes } from '../../../lib/store/key-scopes.ts';
import { getKeys, listKeys } from '../../../lib/store/keys.ts';
import { PAGE_SIZE, asInput, type Page, type Visit } from '../visit.ts';

/** The keys that a search can mean. A key of several fields is written as its business ID is. */
function candidates(search: string, scopes: string[]): string[] {
	const parts = search.split(' / ').filter((part) => part.trim());
	const ids = scopes.flatMap((scope) =>
		[search, parts].map((value) => keyFromValue(scope, value).id),
	);
	return [...ids, ...[search.toLowerCase()].filter(isUuid)];
}

export async function keysPage({ db, query }: Visit): Promise<Page> {
	const search = query.text('search', MAX_KEY_LENGTH);
	const scopes = await listScopes(db, 1000);
	const scope = query.name('scope') ?? (search ? undefined : scopes[0]);
	const ids = search && asInput(() => candidates(search, scope ? [scope] : scopes));
	const keys = ids
		? [...(await getKeys(db, ids)).values()]
		: await listKeys(db, scope ?? '', undefined, PAGE_SIZE);
	return { view: 'keys', title: 'Keys', section: 'keys', data: { search, scope, scopes, keys } };
}
