import { getContentDigest } from '../core/dead-letter/content-digest.ts';
import type { ContentComparison } from '../policy/claim.ts';
import { stableId } from '../policy/identifier.ts';
import type { KeyRow } from './key-rows.ts';
import type { ClaimRequest } from './key-taking.ts';
import { bySize, columns, type Session } from './session.ts';
import { givenSql, isSql } from './lookup.ts';

export interface ComparedContent extends ContentComparison {
	digest: string;
	/** The key for the destination, if the item differs from one that the destination has rejected. */
	correctedVendorKey?: string;
}

/** Compares each delivery with the payloads of its key's letter, or with the one that Release left on the key. */
export async function compareContents(
	tx: Session,
	requests: ClaimRequest[],
	rows: Map<string, KeyRow>,
): Promise<Map<ClaimRequest, ComparedContent>> {
	const getRow = ({ key }: ClaimRequest) => rows.get(key.id)!;
	const compared = requests.filter((request) => {
		const row = rows.get(request.key.id);
		if (!row || row.state === 'confirmed') return false;
		if (row.letterId === null) return row.state === 'released' && row.bytes !== null;
		return request.letterId !== row.letterId || row.letterIsCorrected;
	});
	const results = new Map<ClaimRequest, ComparedContent>();
	for (const part of bySize(
		compared,
		(request) => getRow(request).letterBytes ?? getRow(request).bytes ?? 0,
	)) {
		const stored = await tx.query<{
			id: string;
			payload: string | null;
			original: string | null;
			isEdited: boolean;
			isRejected: boolean;
		}>(
			`SELECT g.id, CASE WHEN l.id IS NULL THEN k.payload ELSE l.payload END AS payload, l.original_payload AS original,
				(l.actions @> '[{"action": "edit"}]') IS TRUE AS "isEdited", l.id IS NULL OR l.class = 'permanent' AS "isRejected"
			FROM ${givenSql('$1::uuid[]', '$2::bigint[]')} g (id, letter_id)
			JOIN ${tx.schema}.reliability_keys k ON ${isSql('k.id', 'g.id')}
			LEFT JOIN LATERAL (SELECT * FROM ${tx.schema}.reliability_letters WHERE id = g.letter_id LIMIT 1) l ON true`,
			columns(
				part,
				({ key }) => key.id,
				(request) => getRow(request).letterId,
			),
		);
		const byKey = new Map(stored.map((row) => [row.id, row]));
		for (const request of part) {
			const { payload, original, isEdited, isRejected } = byKey.get(request.key.id)!;
			const digest = getContentDigest((await request.itemForLetter()).payload());
			const current = payload && getContentDigest(payload);
			const first = original ? getContentDigest(original) : current;
			const isCorrected = isRejected && getRow(request).state === 'released' && digest !== first;
			results.set(request, {
				digest,
				matchesLetter: digest === current,
				isOutdated: digest === first && digest !== current,
				letterIsEdited: isEdited,
				// A destination that stores its first reply would give the old key the old rejection.
				correctedVendorKey: isCorrected
					? stableId('vendor key', request.key.id, digest)
					: undefined,
			});
		}
	}
	return results;
}

/** Gives each open letter the item that has just claimed its key, and keeps the first one if they differ. */
export async function refreshLetterPayloads(
	tx: Session,
	letters: Array<{ id: number; isChanged: boolean; bytes: number }>,
): Promise<void> {
	for (const part of bySize(letters, ({ bytes }) => bytes)) {
		await tx.query(
			`UPDATE ${tx.schema}.reliability_letters l
			SET (payload, files, context) = (SELECT payload, files, context FROM ${tx.schema}.reliability_keys WHERE id = l.subject),
				original_payload = coalesce(original_payload, CASE WHEN g.is_changed THEN l.payload END), updated_at = now()
			FROM ${givenSql('$1::bigint[]', '$2::boolean[]')} g (id, is_changed) WHERE ${isSql('l.id', 'g.id')}`,
			columns(
				part,
				({ id }) => id,
				({ isChanged }) => isChanged,
			),
		);
	}
}
