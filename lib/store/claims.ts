import sum from 'lodash/sum';
import { fingerprintsConflict } from '../policy/key.ts';
import { LARGE_ITEM, sizeOf } from '../policy/payload.ts';
import { Problem } from '../policy/problem.ts';
import { contest, decideRequest, duplicate, reviewRepeats } from './claim-contest.ts';
import { linkLettersToKeys } from './claim-replays.ts';
import type { Database } from './database.ts';
import { readKeys } from './key-rows.ts';
import { takeKeys, type Claimant, type ClaimRequest, type ClaimResult } from './key-taking.ts';
import { patiently } from './patience.ts';
import { bySize, type Session } from './session.ts';

/** Above this, a batch's large items take longer to send and store than a few more round trips do. */
const HEAVY_CHARACTERS = 1_000_000;

/** Takes the keys that nobody has stored, all of them or none. */
async function takeUnseen(db: Database, requests: ClaimRequest[], claimant: Claimant) {
	const take = (session: Session, some = requests) =>
		takeKeys(session, some, claimant, 'DO NOTHING');
	const sizes = requests.map(({ item }) => sizeOf(item));
	if (sum(sizes.filter((size) => size >= LARGE_ITEM)) <= HEAVY_CHARACTERS)
		return await (bySize(sizes, (size) => size).length > 1 ? db.transaction(take) : take(db));
	const stored = await readKeys(
		db,
		requests.map(({ key }) => key.id),
	);
	const unseen = requests.filter(({ key }) => !stored.has(key.id));
	return await db.transaction((tx) => take(tx, unseen));
}

/** New keys cost one statement and duplicates one read more. Neither takes a row lock. */
async function claimDistinct(db: Database, requests: ClaimRequest[], claimant: Claimant) {
	const results = await takeUnseen(db, requests, claimant);

	const known = requests.filter(({ key }) => !results.has(key.id));
	const rows = await readKeys(
		db,
		known.map(({ key }) => key.id),
	);
	const contested = known.filter((request) => {
		const row = rows.get(request.key.id);
		if (!row) return true;
		// An earlier try of this same claim committed, and its reply was lost.
		if (row.token === claimant.token && ['pending', 'confirmed'].includes(row.state)) {
			results.set(row.id, {
				kind: 'new',
				safeSeconds: row.safeSeconds,
				vendorKey: row.vendorKey,
				earlierWindowSeconds: row.inDoubt ? (row.safeSeconds ?? 0) : undefined,
			});
			return false;
		}
		const verdict = decideRequest(row, request, claimant.origin);
		if (verdict.kind !== 'duplicate') return true;
		results.set(row.id, duplicate(row, verdict.reason));
		return false;
	});
	if (contested.length === 0) return results;
	return new Map([...results, ...(await db.transaction((tx) => contest(tx, contested, claimant)))]);
}

/** Claims a batch. Results follow `requests`; of several items with one key, the first decides. */
export async function claimKeys(
	db: Database,
	requests: ClaimRequest[],
	claimant: Claimant,
): Promise<ClaimResult[]> {
	const firsts = new Map<string, ClaimRequest>();
	for (const request of requests) firsts.getOrInsert(request.key.id, request);
	const claimAll = () => claimDistinct(db, [...firsts.values()], claimant);
	const decided = await claimAll().catch((error: unknown) => {
		if (error instanceof Problem && error.mayHaveCommitted) return patiently(claimAll);
		throw error;
	});
	const isNew = ({ key }: ClaimRequest) => decided.get(key.id)!.kind === 'new';
	await linkLettersToKeys(
		db,
		[...firsts.values()].filter((r) => r.adoptsLetter && isNew(r)),
	);

	const results = new Map<ClaimRequest, ClaimResult>();
	const differing: ClaimRequest[] = [];
	for (const request of requests) {
		const first = firsts.get(request.key.id)!;
		const result = decided.get(request.key.id)!;
		if (first !== request && fingerprintsConflict(first.fingerprint ?? null, request.fingerprint))
			differing.push(request);
		else if (first === request || result.kind !== 'new') results.set(request, result);
		else
			results.set(request, {
				kind: 'duplicate',
				state: claimant.confirm ? 'confirmed' : 'pending',
			});
	}
	if (differing.length > 0) {
		const reviewed = await db.transaction((tx) => reviewRepeats(tx, differing, claimant.origin));
		for (const [request, result] of reviewed) results.set(request, result);
	}
	return requests.map((request) => results.get(request)!);
}
