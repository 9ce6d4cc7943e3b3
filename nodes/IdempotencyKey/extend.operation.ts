import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { isEditorRun } from '../../lib/n8n/internals/engine.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { extendLeases } from '../../lib/store/keys.ts';
import { leaseField } from './claim-fields.ts';
import { claimReader, findClaimFields } from './find-claim.ts';

const secondsField = { ...leaseField, description: 'How long from now the work may still take' };

export const extendFields = [secondsField, ...findClaimFields];

export async function extendLease(batch: Batch): Promise<void> {
	const readClaims = claimReader(batch, Lineage.of(batch.context));
	const entries = await batch.readLeniently(async (_, index) => ({
		refs: (await readClaims(index)).map(({ ref }) => ref),
		seconds: batch.parameters.field(secondsField).number(index),
	}));
	const leases = entries.flatMap(({ refs, seconds }) =>
		refs.map((ref) => ({ id: getKeyId(ref), token: ref.token, seconds })),
	);
	if (leases.length === 0) return;
	const ends = await extendLeases(await connect(batch.context), leases);
	for (const { index, refs } of entries) {
		const leaseUntil =
			refs.every((ref) => ends.has(getKeyId(ref))) && ends.get(getKeyId(refs[0]!))!.toISOString();
		if (leaseUntil && refs.length === 1)
			batch.pass(0, index, { idempotency: { ...refs[0], state: 'pending', leaseUntil } });
		else if (leaseUntil || isEditorRun(batch.context)) batch.pass(0, index);
		else
			batch.fail(
				index,
				new Problem(
					'The claim is no longer held, so its lease was not extended',
					'Extend the lease sooner, or lengthen it on Claim',
				),
			);
	}
}
