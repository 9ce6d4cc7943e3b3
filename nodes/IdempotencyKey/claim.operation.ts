import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { IExecuteData } from 'n8n-workflow';
import { findClaimProblem } from '../../lib/core/analyzer/claim-checks.ts';
import { getClaimRegion } from '../../lib/core/analyzer/claim-region.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect, handOn } from '../../lib/n8n/connect.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { ExecutionSupervisor } from '../../lib/n8n/execution/supervisor.ts';
import type { Note } from '../../lib/n8n/notes.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { describeMissingKey } from '../../lib/n8n/safety-fields.ts';
import { keepUp } from '../../lib/n8n/upkeep.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { claimKeys } from '../../lib/store/claims.ts';
import type { Database } from '../../lib/store/database.ts';
import type { Claimant, ClaimResult } from '../../lib/store/key-taking.ts';
import { deleteKeysOfToken } from '../../lib/store/keys.ts';
import { planClaim, type ClaimPlan } from './claim-plan.ts';
import { deadLetterClaims, markItemsStored, rejectItems } from './claim-rejections.ts';
import { ClaimInput, type ItemRequest } from './claim-requests.ts';

const OUTPUT = { new: 0, duplicate: 1, review: 2 };
const CLAIMED: Note = { claimed: true };

/** Retry On Fail repeats a run with its token, so that it recognises keys whose reply it did not get. */
const tokens = new WeakMap<IExecuteData, string>();
/** The runs of Skip Duplicates that have sent their items on. */
const completedRuns = new WeakSet<IExecuteData>();

const UNDO_INTERVAL_MS = 500;
const UNDO_ATTEMPTS = 7200;

/** Deletes the keys that a failed Skip Duplicates may have stored, as soon as the database is back. */
async function undoSkip(db: Database, ids: string[], token: string): Promise<void> {
	for (let attempt = 1; attempt <= UNDO_ATTEMPTS; attempt++) {
		try {
			return await deleteKeysOfToken(db, ids, token);
		} catch {
			await sleep(UNDO_INTERVAL_MS, undefined, { ref: false });
		}
	}
}

async function skipKeys(
	{ context }: Batch,
	db: Database,
	requests: ItemRequest[],
	claimant: Claimant,
) {
	const run = context.getExecuteData();
	try {
		const results = await claimKeys(db, requests, claimant);
		completedRuns.add(run);
		return results;
	} catch (error) {
		const ids = requests.map(({ key }) => key.id);
		if (error instanceof Problem && error.mayHaveCommitted)
			ExecutionSupervisor.get(context).onEnd(
				() => void (completedRuns.has(run) || undoSkip(db, ids, claimant.token)),
			);
		throw error;
	}
}

/** The watch starts before the claim, whose reply may be lost. */
async function claimAndWatch(
	{ context }: Batch,
	db: Database,
	requests: ItemRequest[],
	claimant: Claimant,
	{ node, confirmsElsewhere }: ClaimPlan,
) {
	const watch = ClaimWatch.get(context, db);
	const { token } = claimant;
	const watchRequest = ({ key, leaseSeconds }: ItemRequest) =>
		watch.addClaim({ id: key.id, token, db, node, leaseSeconds, confirmsElsewhere });
	for (const request of requests) if (!watch.getClaim(request.key.id)) watchRequest(request);
	const results = await claimKeys(db, requests, claimant);
	const notTaken = requests.filter((_, index) => results[index]!.kind !== 'new');
	for (const { key } of notTaken) watch.removeClaim(key.id, token);
	for (const [index, request] of requests.entries()) {
		if (results[index]!.kind === 'new' && !watch.getClaim(request.key.id, token))
			watchRequest(request);
	}
	return results;
}

function describeStoredKey(result: Exclude<ClaimResult, { kind: 'new' }>): object {
	const { state, reason, letterId } = result;
	const kept = result.kind === 'duplicate' ? result : undefined;
	return {
		state,
		...(reason && { reason }),
		...(letterId && { letterId }),
		...(kept?.destinationId && { destinationId: kept.destinationId }),
		...(kept?.result && { result: JSON.parse(kept.result) as unknown }),
	};
}

function sendResults(
	batch: Batch,
	requests: ItemRequest[],
	results: ClaimResult[],
	{ token, confirm }: Claimant,
	plan: ClaimPlan,
	startedAt: number,
): void {
	// A batch mostly repeats a few times and settings, which n8n then saves once.
	const times = new Map<number, string>();
	const formatTime = (seconds: number) =>
		times.getOrInsertComputed(seconds, () => new Date(startedAt + seconds * 1000).toISOString());
	const notes = new Map<string, Note>();
	for (const [position, { key, index, leaseSeconds, safety }] of requests.entries()) {
		const result = results[position]!;
		const identity = { key: key.id, scope: key.scope };
		if (result.kind !== 'new' || confirm) {
			const state = result.kind === 'new' ? { state: 'confirmed' } : describeStoredKey(result);
			batch.pass(OUTPUT[result.kind], index, { idempotency: { ...identity, ...state } }, CLAIMED);
			continue;
		}
		const { vendorKey, safeSeconds, earlierWindowSeconds } = result;
		const idempotency = {
			...identity,
			...(vendorKey && vendorKey !== key.id && { key: vendorKey, keyId: key.id }),
			state: 'pending',
			token,
			leaseUntil: formatTime(leaseSeconds),
			...(safeSeconds && { safeUntil: formatTime(safeSeconds) }),
		};
		const keySeconds =
			safety && !safeSeconds
				? Math.min(safety.seconds, earlierWindowSeconds ?? Infinity)
				: undefined;
		const note = notes.getOrInsertComputed(`${leaseSeconds} ${keySeconds}`, () => ({
			...CLAIMED,
			leaseSeconds,
			confirmsElsewhere: plan.confirmsElsewhere,
			keyValidUntil: keySeconds && startedAt + keySeconds * 1000,
		}));
		batch.pass(OUTPUT.new, index, { idempotency }, note);
	}
}

function addHints(
	batch: Batch,
	{ lineage, requests }: ClaimInput,
	results: ClaimResult[],
	plan: ClaimPlan,
): void {
	const [unsafe] = plan.effectsWithoutKey;
	if (unsafe && requests.some(({ safety }) => safety?.reason === 'key'))
		batch.hint(describeMissingKey(unsafe.name));
	if (batch.context.getMode() !== 'manual') return;
	if (results.some((result) => result.kind === 'review' && result.reason === 'production_item'))
		batch.hint(
			'An item went to Needs Review, because production has an unfinished item with its key and other content or another destination. Test with another ID.',
		);
	if (!results.some(({ kind }) => kind === 'new')) return;
	const hasConfirm =
		plan.confirmsElsewhere || getClaimRegion(lineage.graph, plan.node).confirms.length > 0;
	batch.hint(
		`In the editor, a key is New again on the next run unless a call was made for it.${hasConfirm ? '' : ' Add Confirm after the work, or use Skip Duplicates.'}`,
	);
}

/** Claim, and with `confirm` Skip Duplicates. */
export async function claim(batch: Batch, confirm = false): Promise<void> {
	const { context } = batch;
	markItemsStored(batch, false);
	const plan = planClaim(batch, confirm);
	const origin = { ...originOf(context), destinations: plan.destinations };
	const db = await connect(context);
	const input = new ClaimInput(batch, plan, confirm);
	await input.readItems(db);
	const {
		requests,
		lineage: { graph },
	} = input;

	const findProblem = (count: number) =>
		confirm
			? undefined
			: findClaimProblem(graph, {
					claim: plan.node,
					hasSeveralItems: count > 1,
					isEditorRun: origin.manual,
					safeBecause: requests.every(({ safety }) => safety)
						? requests[0]?.safety?.reason
						: undefined,
				});
	const editorProblem = origin.manual ? findProblem(requests.length) : undefined;
	if (editorProblem) batch.refuse(editorProblem);
	await rejectItems(batch, db, input, origin);
	const { enclosingLoops } = getClaimRegion(graph, plan.node);
	if (enclosingLoops.length > 0)
		ExecutionSupervisor.get(context).keepLoopsRunning(enclosingLoops.map(({ name }) => name));
	if (requests.length === 0 || batch.isStopped) return;

	const token = tokens.getOrInsertComputed(context.getExecuteData(), () => randomUUID());
	handOn(context, token, db);
	const claimant = { token, origin, confirm };
	const startedAt = Date.now();
	const results = await (confirm ? skipKeys : claimAndWatch)(batch, db, requests, claimant, plan);
	keepUp(db, context.logger);

	const taken = requests.filter((_, index) => results[index]!.kind === 'new');
	const problem = taken.length > 0 ? findProblem(taken.length) : undefined;
	if (problem) {
		await deadLetterClaims(db, taken, token, origin, problem);
		markItemsStored(batch);
		batch.refuse(
			new Problem(
				problem.message,
				`${problem.advice}. Then replay the dead letters that hold this run's items.`,
			),
		);
	}
	sendResults(batch, requests, results, claimant, plan, startedAt);
	if (!confirm) addHints(batch, input, results, plan);
}
