import { decideClaim, type ClaimVerdict } from '../policy/claim.ts';
import { afterAttempt, type Failure } from '../policy/failure.ts';
import { stableId } from '../policy/identifier.ts';
import type { Origin } from '../policy/origin.ts';
import { sizeOf } from '../policy/payload.ts';
import { Problem } from '../policy/problem.ts';
import { compareContents, refreshLetterPayloads, type ComparedContent } from './claim-content.ts';
import { lockKeys, openClaims, readKeys, type KeyRow } from './key-rows.ts';
import {
	TAKE_OVER,
	takeKeys,
	type Claimant,
	type ClaimRequest,
	type ClaimResult,
} from './key-taking.ts';
import { closeLetters } from './letter-writes.ts';
import { silentClaim } from './recovery.ts';
import { fileReports, type Report } from './reports.ts';
import type { Session } from './session.ts';

const REVIEW_FAILURES = {
	conflict: [
		'permanent',
		'key_conflict',
		'This key was already used with other values in the compared fields, or its letter holds an edited payload',
	],
	doubt: ['unknown', 'earlier_attempt', 'An earlier attempt may have gone through'],
	editor_doubt: [
		'unknown',
		'editor_run',
		'A run in the editor used this key, and may have done the work at the same destination',
	],
	editor_running: [
		'transient',
		'editor_run',
		'A run in the editor held this key when the item arrived',
	],
} as const;

export function buildReviewFailure(kind: keyof typeof REVIEW_FAILURES): Failure {
	const [failureClass, reason, message] = REVIEW_FAILURES[kind];
	return afterAttempt([], { class: failureClass, reason, message, at: new Date().toISOString() });
}

function reviewReport(
	request: ClaimRequest,
	kind: keyof typeof REVIEW_FAILURES,
	origin: Origin,
	digest?: string,
): Report {
	const { key, fingerprint = digest } = request;
	return {
		// An editor run's conflict must not absorb the production delivery of the same content.
		subject:
			kind === 'conflict'
				? stableId('conflict', key.id, fingerprint, ...(origin.manual ? ['editor'] : []))
				: key.id,
		failure: buildReviewFailure(kind),
		about: key,
		origin,
		fallbackQueue: key.scope,
		businessId: key.businessId,
		item: request.itemForLetter,
	};
}

export function decideRequest(
	row: KeyRow,
	request: ClaimRequest,
	origin: Origin,
	content?: ComparedContent,
) {
	const { fingerprint, letterId } = request;
	return decideClaim(row, {
		fingerprint,
		letterId,
		manual: origin.manual,
		destinations: origin.destinations,
		content,
	});
}

export function duplicate({ state, destinationId, result }: KeyRow, reason?: string): ClaimResult {
	return { kind: 'duplicate', state, destinationId, result, reason };
}

interface Contested {
	request: ClaimRequest;
	row: KeyRow;
	content?: ComparedContent;
	verdict: ClaimVerdict;
}

const isOwnReplay = ({ request, row }: Contested) => request.letterId === row.letterId;

/** Production takes over what editor runs left on these keys, so that none of it hides a real item. */
async function supersedeEditorRuns(
	tx: Session,
	contested: Contested[],
	origin: Origin,
): Promise<void> {
	const superseded = contested.filter(({ row, verdict }) =>
		origin.manual
			? row.letterIsManual && verdict.kind === 'new' && verdict.isFresh
			: row.letterIsManual && verdict.kind !== 'duplicate' && verdict.kind !== 'conflict',
	);
	const replayed = superseded.filter(isOwnReplay).map(({ row }) => row.letterId);
	if (replayed.length > 0)
		await tx.query(
			`UPDATE ${tx.schema}.reliability_letters SET manual = false WHERE id = ANY($1::bigint[])`,
			[replayed],
		);
	const replaced = superseded.filter((each) => !isOwnReplay(each)).map(({ row }) => row);
	await closeLetters(
		tx,
		replaced.map(({ id }) => id),
		'discard',
		'Claim',
		'A later delivery replaced this editor run',
	);
	for (const row of replaced) row.letterId = null;

	const doubted = contested.filter(({ verdict }) => verdict.kind === 'editor_doubt');
	if (doubted.length === 0) return;
	await tx.query(
		`UPDATE ${tx.schema}.reliability_keys
		SET state = 'uncertain', in_doubt = true, token = gen_random_uuid(), origin = $2, safe_until = NULL,
			lease_until = NULL, payload = NULL, files = NULL, context = NULL, settled_at = now(),
			expires_at = now() + make_interval(secs => retention_seconds)
		WHERE id = ANY($1::uuid[])`,
		[doubted.map(({ row }) => row.id), origin],
	);
}

async function reclaimKeys(tx: Session, contested: Contested[], claimant: Claimant) {
	const reclaimed = contested.flatMap((each) =>
		each.verdict.kind === 'new' ? { ...each, verdict: each.verdict } : [],
	);
	const results = await takeKeys(
		tx,
		reclaimed.map(({ request, row, content, verdict: { inDoubt, isFresh } }) => ({
			...request,
			inDoubt,
			vendorKey: isFresh ? null : (content?.correctedVendorKey ?? row.vendorKey),
		})),
		claimant,
		TAKE_OVER,
	);
	for (const { row, verdict } of reclaimed) {
		if (verdict.inDoubt)
			Object.assign(results.get(row.id)!, { earlierWindowSeconds: row.safeSeconds });
	}
	const lettered = reclaimed.filter(({ row }) => row.letterId !== null);
	if (claimant.confirm) {
		await closeLetters(
			tx,
			lettered.map(({ row }) => row.id),
			'resolve',
			'Skip Duplicates',
		);
		return results;
	}
	const redelivered = lettered.filter(
		(each) => !isOwnReplay(each) && (!claimant.origin.manual || each.row.letterIsManual),
	);
	await refreshLetterPayloads(
		tx,
		redelivered.map(({ request, row, content }) => ({
			id: row.letterId!,
			isChanged: !content?.matchesLetter,
			bytes: sizeOf(request.item) + (row.letterBytes ?? 0),
		})),
	);
	return results;
}

/** The cases that change a stored key or need a letter, decided again under lock. */
export async function contest(tx: Session, requests: ClaimRequest[], claimant: Claimant) {
	const { origin } = claimant;
	const rows = await lockKeys(
		tx,
		requests.map(({ key }) => key.id),
	);
	const contents = await compareContents(tx, requests, rows);
	const contested = requests.flatMap((request): Contested[] => {
		const [row, content] = [rows.get(request.key.id), contents.get(request)];
		return row
			? [{ request, row, content, verdict: decideRequest(row, request, origin, content) }]
			: [];
	});
	await supersedeEditorRuns(tx, contested, origin);
	const pruned = requests.filter(({ key }) => !rows.has(key.id));
	const results = new Map([
		...(await reclaimKeys(tx, contested, claimant)),
		...(await takeKeys(tx, pruned, claimant, 'DO NOTHING')),
	]);
	if (pruned.some(({ key }) => !results.has(key.id))) {
		throw new Problem('A key was deleted and claimed again during this claim', 'Try again', {
			temporary: true,
		});
	}

	const expired = contested.filter(
		({ row, verdict }) => verdict.kind === 'doubt' && row.state === 'pending',
	);
	const owners = await openClaims(
		tx,
		expired.map(({ row }) => row.id),
	);
	const silences = new Map(owners.map((owner) => [owner.id, silentClaim(owner, 'lease')]));
	const reviews: Array<{ id: string; report: Report }> = [];
	for (const { request, row, content, verdict } of contested) {
		const { kind } = verdict;
		const letterId = row.letterId ?? undefined;
		if (kind === 'new') continue;
		if (kind === 'duplicate' || kind === 'editor_running') {
			results.set(row.id, duplicate(row, 'reason' in verdict ? verdict.reason : undefined));
		} else if (kind === 'conflict' || kind === 'production_item') {
			results.set(row.id, {
				kind: 'review',
				reason: kind === 'conflict' ? 'key_conflict' : kind,
				state: row.state,
				letterId,
			});
		} else {
			const reason = kind === 'doubt' ? 'unknown_outcome' : 'editor_run';
			results.set(row.id, { kind: 'review', reason, state: 'uncertain', letterId });
		}
		const hasLetter = kind === 'doubt' && row.state === 'uncertain' && letterId !== undefined;
		if (kind === 'duplicate' || kind === 'production_item' || hasLetter) continue;
		reviews.push({
			id: row.id,
			report: silences.get(row.id) ?? reviewReport(request, kind, origin, content?.digest),
		});
	}
	const filed = await fileReports(
		tx,
		reviews.map(({ report }) => report),
	);
	for (const [index, { id }] of reviews.entries())
		Object.assign(results.get(id)!, { letterId: filed[index]!.letter?.id });
	return results;
}

/** Items whose compared fields differ from those of an earlier item of the batch with the same key. */
export async function reviewRepeats(tx: Session, requests: ClaimRequest[], origin: Origin) {
	const rows = await readKeys(
		tx,
		requests.map(({ key }) => key.id),
	);
	const results = new Map<ClaimRequest, ClaimResult>();
	for (const request of requests) {
		// The earlier item may be the odd one, and this one a true repeat of the stored key.
		const row = rows.get(request.key.id);
		const repeats = row?.fingerprint === request.fingerprint;
		if (row && repeats && decideRequest(row, request, origin).kind === 'duplicate')
			results.set(request, duplicate(row));
	}
	const conflicts = requests.filter((request) => !results.has(request));
	const filed = await fileReports(
		tx,
		conflicts.map((r) => reviewReport(r, 'conflict', origin)),
	);
	for (const [at, request] of conflicts.entries()) {
		const state = rows.get(request.key.id)?.state ?? 'pending';
		results.set(request, {
			kind: 'review',
			reason: 'key_conflict',
			state,
			letterId: filed[at]!.letter?.id,
		});
	}
	return results;
}
