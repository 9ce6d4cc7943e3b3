import type { INodeProperties } from 'n8n-workflow';
import { getClaimRef, type ClaimRef } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { shownWhen } from '../../lib/n8n/fields.ts';
import type { HeldClaim, Lineage, Step } from '../../lib/n8n/lineage.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { hasKey, keyFields, keyReader, scopeField } from './key-fields.ts';

export const findClaimFields: INodeProperties[] = [
	{
		...scopeField,
		required: false,
		placeholder: 'Found through Claim',
		description:
			'Needed only to choose among several claims, or to name the key of an item that cannot be followed back to its Claim',
	},
	...shownWhen(
		{ scope: [{ _cnd: { exists: true } }] },
		...keyFields.slice(1).map((field) => ({ ...field, required: false })),
	),
];

export const alwaysByKeyField: INodeProperties = {
	displayName: 'Always Use the Named Key',
	name: 'alwaysByKey',
	type: 'boolean',
	default: false,
	description:
		'Whether to ignore where the item came from, as after a Code node that reorders items without pairing them',
};

/** A claim that the user named has no token, and is acted on whoever holds it. */
export interface Target {
	ref: Omit<ClaimRef, 'state'>;
	held?: HeldClaim;
}

export function unknownKey(): Problem {
	return new Problem(
		'The key was never claimed, or has been deleted',
		"Use the same 'Scope' and key as on Claim",
	);
}

/** The nearest step that says anything of a key in `scope`. */
function findLatestRef(lineage: Lineage, from: Step, scope: string | undefined): Step | undefined {
	return lineage.path(from).find(({ item }) => {
		const ref = item.json.idempotency === undefined ? undefined : getClaimRef(item);
		return ref && (scope ?? ref.scope) === ref.scope;
	});
}

/** Returns a reader of each item's claims: those in its lineage, or else the key that the user named. */
export function claimReader(batch: Batch, lineage: Lineage): (index: number) => Promise<Target[]> {
	const scopeParameter = batch.parameters.field(scopeField);
	const readKey = hasKey(batch) ? keyReader(batch) : undefined;
	const groups = new Map<HeldClaim[], Target[]>();
	const toTargets = (claims: HeldClaim[]) => claims.map((held) => ({ ref: held.ref, held }));
	return async (index) => {
		const input = lineage.input(index);
		const scope = scopeParameter.isSet ? scopeParameter.name(index) : undefined;
		if (!batch.parameters.option(alwaysByKeyField).boolean(index)) {
			const latest = findLatestRef(lineage, input, scope);
			const ref = latest && getClaimRef(latest.item);
			const isHandled = ref && (ref.state === 'confirmed' || 'refused' in ref || 'deferred' in ref);
			if (ref && !ref.token && !isHandled && lineage.execution.getParents(latest).length < 2) {
				throw new Problem(
					'The item does not hold the claim on its key',
					"Wire only Claim's New output to the work",
				);
			}
			const claims = lineage.getClaims(input, scope);
			if (claims.length === 1) return toTargets(claims);
			if (claims.length > 1 && !readKey) return groups.getOrInsertComputed(claims, toTargets);
			if (claims.length === 0 && ref?.state === 'confirmed') return [{ ref }];
		}
		const key = await readKey?.(index);
		if (key) return [{ ref: { key: key.id, scope: key.scope } }];
		throw new Problem(
			'No claim was found for the item',
			"Put Claim before this node. If the item comes from another workflow, keep its 'idempotency' field or fill in 'Scope' and 'Key Fields' here.",
		);
	};
}
