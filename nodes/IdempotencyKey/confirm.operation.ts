import type { INodeExecutionData, INodeProperties } from 'n8n-workflow';
import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { reconnect } from '../../lib/n8n/connect.ts';
import { getGraphNode } from '../../lib/n8n/execution/analysis.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { fieldPaths, optionsOf } from '../../lib/n8n/fields.ts';
import { isEditorRun } from '../../lib/n8n/internals/engine.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import type { Note } from '../../lib/n8n/notes.ts';
import { idAt, scalarText } from '../../lib/policy/id-text.ts';
import { isFullResponse } from '../../lib/policy/evidence.ts';
import { fieldValue, pickFields } from '../../lib/policy/fields.ts';
import { encodeJson } from '../../lib/policy/payload.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { storable } from '../../lib/policy/text.ts';
import { confirmKeys, type Confirmation, type Refusal } from '../../lib/store/confirmations.ts';
import type { Database } from '../../lib/store/database.ts';
import { readKeys } from '../../lib/store/key-rows.ts';
import { setDestinations } from '../../lib/store/keys.ts';
import { patiently } from '../../lib/store/patience.ts';
import { findDestinations } from './claim-plan.ts';
import { ConfirmEvidence, type Evidence } from './confirm-evidence.ts';
import {
	alwaysByKeyField,
	claimReader,
	findClaimFields,
	unknownKey,
	type Target,
} from './find-claim.ts';

const MAX_RESULT_BYTES = 64 * 1024;

const destinationField: INodeProperties = {
	displayName: 'Destination ID Field',
	name: 'destinationIdField',
	type: 'string',
	default: 'id',
	requiresDataPath: 'single',
	description:
		"The field with the destination's own ID for what it created. Duplicates get it back.",
};

const resultField: INodeProperties = {
	displayName: 'Result Fields',
	name: 'resultFields',
	type: 'string',
	default: '',
	requiresDataPath: 'multiple',
	placeholder: 'e.g. status, receipt_url',
	description: 'Fields to keep with the key. Duplicates get them back.',
};

const acceptField: INodeProperties = {
	displayName: 'Accept Failed Items',
	name: 'acceptFailures',
	type: 'boolean',
	default: false,
	description:
		'Whether to confirm an item whose call failed, as after a fallback or a reply that says "already exists"',
};

export const confirmFields = [
	...findClaimFields,
	optionsOf(alwaysByKeyField, destinationField, resultField, acceptField),
];

function keptOf({ parameters }: Batch, { json }: INodeExecutionData, index: number) {
	const [path = ''] = fieldPaths(parameters.option(destinationField), index);
	const id = isFullResponse(json) ? idAt(json, path) : scalarText(fieldValue(json, path));
	const paths = fieldPaths(parameters.option(resultField), index);
	const result = pickFields(json, paths);
	return {
		destinationId: id && storable(id, 500),
		result:
			paths.length > 0
				? encodeJson(result, "The result in 'Result Fields'", MAX_RESULT_BYTES)
				: undefined,
	};
}

/** Why a key was not confirmed, as `idempotency.refused` gives it. */
const HINTS = {
	taken_over:
		'A key was not confirmed, because another execution took it over when its lease ended',
	reported:
		"A key was not confirmed, because a call for its item failed. If a fallback did the work, turn on 'Accept Failed Items'.",
	simulated: 'A key was not confirmed, because a node that does its work is pinned or deactivated',
	no_effect:
		'A key was not confirmed, because only the items that it was merged with reached a call',
};

const REFUSALS = { failed: 'reported', simulated: 'simulated', no_effect: 'no_effect' } as const;

function hintAtPlainContinue(batch: Batch, { lineage }: Failures): void {
	const before = lineage.node(lineage.input(0));
	if (before?.onError !== 'continueRegularOutput') return;
	batch.hint(
		`'${before.name}' sends its failed calls here too. Set its 'On Error' to 'Continue (using error output)'.`,
	);
}

interface Entry {
	targets: Target[];
	evidence: Evidence[];
	/** What to keep with each key. */
	kept: Omit<Confirmation, 'id' | 'token'>;
	acceptsFailures: boolean;
	/** An error that leaves the key confirmed, because the work is done. */
	error?: unknown;
}

function createEntryReader(batch: Batch, failures: Failures) {
	const { lineage } = failures;
	const readClaims = claimReader(batch, lineage);
	const judge = new ConfirmEvidence(lineage, getGraphNode(batch.context));
	return async (item: INodeExecutionData, index: number): Promise<Entry> => {
		const input = lineage.input(index);
		const acceptsFailures = batch.parameters.option(acceptField).boolean(index);
		const failed = acceptsFailures ? undefined : failures.find(index);
		const hasFailed =
			lineage.claims.getState(input).hasFailed || lineage.getClaims(input).length === 0;
		const afterLetter = hasFailed && lineage.path(input).some(({ note }) => note?.lettered);
		if (failed && !afterLetter) {
			throw new Problem(
				`The item is a failed call and was not confirmed: ${failed.failure.message}`,
				"Set the calling node's 'On Error' to 'Continue (using error output)', and wire that output to Backoff Wait or Dead Letter Write",
			);
		}
		const targets = await readClaims(index);
		const isNamedFailure =
			!targets[0]!.held && !acceptsFailures && failures.find(index, [], 'sinceCheck');
		const evidence: Evidence[] = isNamedFailure ? ['failed'] : judge.judgeTargets(input, targets);
		if (evidence.every((each) => each === 'untraceable')) {
			throw new Problem(
				'The item was made from several claimed items, so its claim is ambiguous',
				"Keep each item's 'idempotency' field up to this node, or fill in 'Scope' and 'Key Fields' here",
			);
		}
		const entry = {
			targets,
			evidence,
			acceptsFailures,
			kept: { afterLetter: afterLetter || acceptsFailures },
		};
		try {
			if (targets.length === 1 || judge.hasOwnResult(input))
				Object.assign(entry.kept, keptOf(batch, item, index));
			return entry;
		} catch (error) {
			return { ...entry, error };
		}
	};
}

async function updateEditorDestinations(
	db: Database,
	lineage: Lineage,
	entries: Entry[],
): Promise<void> {
	const claims = new Set(
		entries.flatMap(({ targets }) => targets.flatMap(({ held }) => (held?.isLocal ? held : []))),
	);
	for (const [token, group] of Map.groupBy(claims, ({ ref }) => ref.token)) {
		const destinations = findDestinations(lineage, lineage.node(group[0]!.steps[0]!)!);
		await setDestinations(
			db,
			group.map(({ ref }) => getKeyId(ref)),
			token,
			destinations,
		);
	}
}

/** What became of one key: the fields that `idempotency` gets for it. */
type KeyResult = { state?: string; refused?: keyof typeof HINTS | 'missing'; deferred?: true };

async function settleKeys(
	batch: Batch,
	db: Database,
	entries: Entry[],
): Promise<Map<string, KeyResult>> {
	const { context } = batch;
	const watch = ClaimWatch.get(context, db);
	const results = new Map<string, KeyResult>();
	const confirmations: Confirmation[] = [];
	const refusedIds: string[] = [];
	const seen = new Set<Target[]>();
	for (const { targets, evidence, kept } of entries) {
		if (targets.length > 1 && seen.has(targets)) continue;
		seen.add(targets);
		for (const [position, { ref }] of targets.entries()) {
			const confirmation = { id: getKeyId(ref), token: ref.token, ...kept };
			const { id } = confirmation;
			const verdict = evidence[position]!;
			if (results.has(id)) continue;
			if (verdict === 'complete') {
				results.set(id, CONFIRMED);
				confirmations.push(confirmation);
			} else if (verdict === 'pending') {
				results.set(id, { state: 'pending', deferred: true });
				const open = watch.getClaim(id, ref.token);
				if (open) open.deferred = { confirmation, node: getGraphNode(context) };
			} else {
				results.set(id, { refused: verdict === 'untraceable' ? 'no_effect' : REFUSALS[verdict] });
				refusedIds.push(id);
			}
		}
	}
	const by = `Confirm in execution ${context.getExecutionId()}`;
	const refusals = await patiently(() => confirmKeys(db, confirmations, by));
	for (const [position, { id, token }] of confirmations.entries()) {
		const refusal: Refusal | undefined = refusals[position];
		if (refusal) results.set(id, refusal);
		else watch.removeClaim(id, token);
	}
	for (const [id, { state }] of await readKeys(db, refusedIds)) results.get(id)!.state = state;
	return results;
}

const CONFIRMED: KeyResult = { state: 'confirmed' };

export async function confirm(batch: Batch): Promise<void> {
	const { context, parameters } = batch;
	const failures = new Failures(
		batch,
		Lineage.of(context, (index) => parameters.option(acceptField).boolean(index)),
	);
	if (context.getMode() === 'manual') hintAtPlainContinue(batch, failures);
	const readEntry = createEntryReader(batch, failures);
	const read = await batch.readLeniently<Entry | object>((item, index) =>
		failures.isFiller(index) ? {} : readEntry(item, index),
	);
	const entries = read.filter((entry): entry is Entry & { index: number } => 'targets' in entry);
	if (entries.length === 0) return;

	const db = await reconnect(
		context,
		entries.map(({ targets }) => targets[0]!.ref.token),
	);
	if (isEditorRun(context)) await updateEditorDestinations(db, failures.lineage, entries);
	const results = await settleKeys(batch, db, entries);
	const notes = new Map<unknown, Note>();
	const hints = new Set<string>();
	const getResult = ({ ref }: Target) => results.get(getKeyId(ref))!;
	for (const { index, targets, acceptsFailures, error } of entries) {
		// An item that belongs to several claims shows the first that is not confirmed.
		const target = targets.find((each) => getResult(each) !== CONFIRMED) ?? targets[0]!;
		const result = getResult(target);
		if (result.refused === 'missing' || (error && result === CONFIRMED)) {
			batch.fail(index, error ?? unknownKey());
			continue;
		}
		if (result.refused) hints.add(HINTS[result.refused]);
		const { key, keyId, scope } = target.ref;
		const note = notes.getOrInsertComputed(
			targets.length > 1 ? targets : `${acceptsFailures} ${scope}`,
			() => ({
				confirm: { scopes: [...new Set(targets.map(({ ref }) => ref.scope))], acceptsFailures },
			}),
		);
		batch.pass(
			0,
			index,
			{ idempotency: { key, ...(keyId && { keyId }), scope, state: 'released', ...result } },
			note,
		);
	}
	for (const hint of hints) batch.warn(hint);
}
