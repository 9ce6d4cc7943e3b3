import { isPackageNode } from '../../lib/core/analyzer/workflow-json.ts';
import { getContentDigest } from '../../lib/core/dead-letter/content-digest.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { ExecutionSupervisor } from '../../lib/n8n/execution/supervisor.ts';
import type { ControlledRun } from '../../lib/n8n/internals/control-runs.ts';
import { getWorkflowQueue } from '../../lib/n8n/origin.ts';
import { afterAttempt } from '../../lib/policy/failure.ts';
import { stableId } from '../../lib/policy/identifier.ts';
import type { Origin } from '../../lib/policy/origin.ts';
import { Problem } from '../../lib/policy/problem.ts';
import { redact } from '../../lib/policy/redact.ts';
import { buildReviewFailure } from '../../lib/store/claim-contest.ts';
import type { Database } from '../../lib/store/database.ts';
import { fileReports, type Report } from '../../lib/store/reports.ts';
import type { ClaimInput, ItemRequest, RejectedItem } from './claim-requests.ts';

// What Claim does with the items that it cannot send on. In production, none of them is lost.

const NEEDS_REVIEW = 2;

function toProblem(error: unknown): Problem {
	if (error instanceof Problem) return error;
	const { message, description = '' } = error as Error & { description?: string };
	return new Problem(message, description);
}

function buildFailure(reason: string, { message, advice }: Problem, { node }: Origin) {
	const text = redact(advice ? `${message}. ${advice}` : message, 600);
	return afterAttempt([], {
		class: 'permanent',
		reason,
		message: text,
		at: new Date().toISOString(),
		node,
	});
}

export function markItemsStored({ context }: Batch, areStored = true): void {
	(context.getExecuteData() as ControlledRun).reliabilityItemsStored = areStored;
}

async function buildReport(
	input: ClaimInput,
	{ index, scope, replay, error }: RejectedItem,
	origin: Origin,
): Promise<Report> {
	// An item past a size limit gets a letter without a payload.
	const item = await input.encodeItem(index).catch(() => undefined);
	const identity =
		item && !item.files
			? getContentDigest(item.payload())
			: [origin.executionId, input.lineage.input(index).run, index];
	return {
		failure: error
			? buildFailure('invalid_item', toProblem(error), origin)
			: buildReviewFailure('conflict'),
		origin,
		subject: stableId('invalid', origin.workflowId, scope, identity),
		about: scope === undefined ? undefined : { scope },
		replay,
		fallbackQueue: scope ?? getWorkflowQueue(origin),
		item: () => Promise.resolve(item),
	};
}

/** Routes the items that cannot be claimed, and writes letters for those that no later node will store. */
export async function rejectItems(
	batch: Batch,
	db: Database,
	input: ClaimInput,
	origin: Origin,
): Promise<void> {
	const { context } = batch;
	const invalid = input.rejected.filter(({ error }) => error);
	const continues = context.continueOnFail();
	const isStoredLater =
		continues && batch.getFaultReceivers().some((node) => isPackageNode(node, 'deadLetterWrite'));
	const stored = input.rejected.filter(({ reason, error }) =>
		error ? !origin.manual && !isStoredLater : reason === 'key_conflict',
	);
	const reports: Report[] = [];
	for (const each of stored) reports.push(await buildReport(input, each, origin));
	await input.saveSnapshots(db);
	if (reports.length > 0) await db.transaction((tx) => fileReports(tx, reports));

	for (const { index, scope, replay, reason } of input.rejected.filter(({ error }) => !error)) {
		const idempotency = { key: replay!.key, scope, reason, letterId: replay!.id };
		batch.pass(NEEDS_REVIEW, index, { idempotency }, { claimed: true });
	}
	const [first] = invalid;
	if (!first) return;
	if (continues || origin.manual || invalid.length === batch.items.length) {
		markItemsStored(batch, !origin.manual);
		for (const { index, error } of invalid) batch.fail(index, error);
		return;
	}
	const { message, advice } = toProblem(first.error);
	ExecutionSupervisor.get(context).failWhenIdle(context, {
		message: `${message} [item ${first.index}]`,
		advice: `${advice}. ${invalid.length} of ${batch.items.length} items became dead letters, and the others were processed.`,
	});
}

/** Turns claimed items into letters, because the nodes after Claim cannot run safely. */
export async function deadLetterClaims(
	db: Database,
	requests: ItemRequest[],
	token: string,
	origin: Origin,
	problem: Problem,
): Promise<void> {
	const failure = buildFailure('unsafe_workflow', problem, origin);
	const reports = requests.map(({ key }) => ({
		failure,
		origin,
		subject: key.id,
		claim: { id: key.id, token },
		fallbackQueue: key.scope,
	}));
	if (reports.length > 0) await db.transaction((tx) => fileReports(tx, reports));
}
