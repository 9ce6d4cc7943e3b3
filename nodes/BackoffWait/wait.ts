import { setTimeout as sleep } from 'node:timers/promises';
import { findEnclosingLoops } from '../../lib/core/analyzer/claim-region.ts';
import { getRepeatRisk, type SafetyWindows } from '../../lib/core/analyzer/outcome-rules.ts';
import { getRetryProblem } from '../../lib/core/analyzer/retry-wiring.ts';
import type { RetryMetadata } from '../../lib/core/analyzer/run-data.ts';
import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { getGraphNode } from '../../lib/n8n/execution/analysis.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { ExecutionSupervisor } from '../../lib/n8n/execution/supervisor.ts';
import { formatSafeUntil, getClaimWindows } from '../../lib/n8n/failure-assessment.ts';
import { findLastRetry, type Found } from '../../lib/n8n/failure-tracing.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { readClassRules } from '../../lib/n8n/fields.ts';
import type { HeldClaim, Step } from '../../lib/n8n/lineage.ts';
import {
	describeMissingKey,
	safeBecauseField,
	safeHoursField,
} from '../../lib/n8n/safety-fields.ts';
import { planBatch, planRetry, type GiveUpCause, type Plan } from '../../lib/policy/backoff.ts';
import type { Problem } from '../../lib/policy/problem.ts';
import { findLoopEntry } from './loop.ts';
import { readPolicy, safeField } from './policy-fields.ts';

const RETRY = 0;
const GIVE_UP = 1;

const HINTS: Partial<Record<GiveUpCause, string>> = {
	not_safe_to_repeat:
		"An item gave up because a retry could repeat work that went through. If the destination ignores repeats, turn on 'Safe to Repeat'.",
	item_not_traceable:
		'An item gave up because it cannot be traced to one item at the start of the loop. Run the failing node once for each item, and keep items paired.',
	lease_too_short:
		"An item gave up because its claim's lease would end during the wait. Lengthen it on Claim.",
};

/** What the item's claims and this node declare to be safe to repeat. */
function readWindows(
	{ parameters }: Batch,
	index: number,
	claims: HeldClaim[],
	startedAt: number,
): SafetyWindows {
	const windows = getClaimWindows(claims);
	const until = startedAt + parameters.option(safeHoursField).number(index) * 3_600_000;
	const name =
		parameters.option(safeBecauseField).choice(index) === 'key' ? 'keyUntil' : 'allUntil';
	if (!parameters.option(safeField).boolean(index)) return windows;
	// A window that Claim has started is not extended.
	return { ...windows, [name]: windows[name] || until };
}

/** When the first lease ends that this process does not renew, as in a sub-workflow. */
function getLeaseEnd({ context }: Batch, claims: HeldClaim[]): number {
	if (context.getMode() === 'manual') return Infinity;
	return claims
		.filter(({ ref }) => !ClaimWatch.renewsLease(context, getKeyId(ref)))
		.reduce(
			(first, { ref }) => Math.min(first, Date.parse(ref.leaseUntil ?? '') || Infinity),
			Infinity,
		);
}

function readItems(batch: Batch, failures: Failures, now: number) {
	const { lineage } = failures;
	const { graph } = lineage;
	const { name } = batch.context.getExecuteData().node;
	const heads = graph.getOutgoing(name, RETRY).map(({ to }) => to);
	const isLoop = heads.some((head) => graph.getAncestors(name).has(head));
	const headNames = heads.map((head) => head.name);
	const entered = new Set<Step>();
	return batch.read((_, index) => {
		const rules = readClassRules(batch.parameters, index);
		const found = failures.assume(index, rules);
		const entry = findLoopEntry(lineage, headNames, isLoop, found);
		const claims = lineage.getClaims(lineage.input(index));
		const progress = findLastRetry(lineage, found.step, name, name) ?? {
			retries: 0,
			startedAt: now,
		};

		const windows = readWindows(batch, index, claims, progress.startedAt);
		const outcome = entry && lineage.outcomes.getOutcomeAfter(entry.step, entry.targets);
		const risk = outcome && getRepeatRisk(graph, outcome, windows, { countsPending: true });
		// An attempt that the run data does not show, as in another workflow, is judged by its class.
		const isTraced =
			risk !== undefined && (found.cause !== undefined || (isLoop && !found.recognised));
		const isUnknown = found.failure.class === 'unknown';
		const repeats = Boolean(risk?.effects.length) || (isUnknown && !isTraced);
		const safeUntil = risk?.effects.length
			? risk.safeUntil
			: Date.parse(found.failure.safeUntil ?? '') || (windows.allUntil ?? 0);
		const failure = repeats
			? { ...found.failure, safeUntil: formatSafeUntil(safeUntil) }
			: found.failure;
		const situation = {
			failure,
			progress,
			repeats,
			safeUntil,
			leaseUntil: getLeaseEnd(batch, claims),
			matchesRule: rules.some((rule) => rule.matches(failure)),
		};
		const planned = planRetry(situation, readPolicy(batch.parameters, index), now, Math.random);
		// Two wires can bring one failure here twice.
		const isRetryable = entry !== undefined && !entered.has(entry.step);
		if (entry) entered.add(entry.step);
		const plan: Plan =
			isRetryable || 'giveUp' in planned
				? planned
				: { giveUp: 'item_not_traceable', due: planned.due };
		const withoutKey = windows.keyUntil && safeUntil === 0 ? risk?.effects[0] : undefined;
		return { found, entry, failure, progress, plan, withoutKey };
	});
}

/** Retries nothing. The execution fails, after Give Up has had the items if it is connected. */
function refuseRetries(
	batch: Batch,
	failures: Failures,
	items: Array<{ index: number; found: Found }>,
	problem: Problem,
): void {
	const { context } = batch;
	const { name } = context.getExecuteData().node;
	if (failures.lineage.graph.getOutgoing(name, GIVE_UP).length === 0) batch.refuse(problem);
	for (const { index, found } of items)
		failures.send(GIVE_UP, index, found, { ...found.failure, gaveUp: 'invalid_wiring' });
	ExecutionSupervisor.get(context).failWhenIdle(context, problem);
}

/** Routes each item, and waits. Returns when to wake if the wait is long enough for n8n to store it. */
export async function backOff(batch: Batch): Promise<Date | undefined> {
	const { context } = batch;
	const now = Date.now();
	const failures = new Failures(batch);
	const items = await readItems(batch, failures, now);
	const problem = getRetryProblem(failures.lineage.graph, getGraphNode(context));
	if (problem) return void refuseRetries(batch, failures, items, problem);
	ExecutionSupervisor.get(context).watchLoops(
		findEnclosingLoops(failures.lineage.graph, getGraphNode(context)),
	);
	const { plans, wake, stored } = planBatch(
		items.map(({ plan }) => plan),
		items.length === batch.items.length,
		now,
	);

	const signal = context.getExecutionCancelSignal();
	// A timer may fire a little early, and a retry must not.
	while (!stored && Date.now() < wake) {
		await sleep(wake - Date.now(), undefined, { signal }).catch(() => {});
		if (signal?.aborted) return undefined;
	}

	const hints = new Set<string | undefined>();
	for (const [at, { index, found, entry, failure, progress, withoutKey }] of items.entries()) {
		const plan = plans[at]!;
		if ('giveUp' in plan) {
			const retryAt = plan.due === undefined ? failure.retryAt : new Date(plan.due).toISOString();
			failures.send(GIVE_UP, index, found, {
				...failure,
				...(retryAt && { retryAt }),
				gaveUp: plan.giveUp,
			});
			hints.add(withoutKey ? describeMissingKey(withoutKey.name) : HINTS[plan.giveUp]);
			continue;
		}
		const retry: RetryMetadata = {
			node: context.getExecuteData().node.name,
			history: failure.history,
			retries: progress.retries + (failure.blocked ? 0 : 1),
			startedAt: progress.startedAt,
			lastDelayMs: plan.delayMs,
		};
		batch.send(RETRY, index, entry!.item, { retry });
	}
	for (const hint of hints) if (hint) batch.hint(hint);
	failures.checkWired(GIVE_UP, 'Give Up', hints.size > 0);
	return stored ? new Date(wake) : undefined;
}
