import type { INodeExecutionData } from 'n8n-workflow';
import { getEffectsAhead, getPendingEffects } from '../../lib/core/analyzer/outcome-rules.ts';
import {
	getEarlierNodes,
	getReplayWires,
	type EarlierNode,
} from '../../lib/core/analyzer/replay-path.ts';
import type { WorkflowNode } from '../../lib/core/analyzer/workflow-json.ts';
import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import type { EarlierItems } from '../../lib/n8n/earlier-items.ts';
import {
	assessClaim,
	assessUnclaimed,
	findFirstAttempt,
} from '../../lib/n8n/failure-assessment.ts';
import { describeFailure, type Found } from '../../lib/n8n/failure-tracing.ts';
import type { Failures } from '../../lib/n8n/failures.ts';
import type { HeldClaim, Lineage, Step } from '../../lib/n8n/lineage.ts';
import { getWorkflowQueue } from '../../lib/n8n/origin.ts';
import type { ClassRules } from '../../lib/policy/class-rules.ts';
import type { Failure } from '../../lib/policy/failure.ts';
import { stableId } from '../../lib/policy/identifier.ts';
import type { Origin } from '../../lib/policy/origin.ts';
import type { Report } from '../../lib/store/reports.ts';

/** What one input item asks for, and what to put out for it. */
export interface Request {
	entries: Array<{ report: Report; item?: INodeExecutionData }>;
	shown: INodeExecutionData;
	failure: Failure;
}

export interface Reporter {
	lineage: Lineage;
	origin: Origin;
	earlierItems: EarlierItems;
}

/** The report on `item`, which was at `step`, with a subject that every path from that step agrees on. */
export function buildReport(
	{ lineage, origin, earlierItems }: Reporter,
	step: Step,
	item: INodeExecutionData | undefined,
	failure: Failure,
	earlierNodes: EarlierNode[] = [],
): Report {
	return {
		failure,
		origin,
		subject: stableId(
			'item',
			origin.workflowId,
			origin.executionId,
			step.node,
			step.run,
			step.output,
			step.index,
		),
		// A failure after the replay's Claim and Confirm is not the replayed letter's.
		replay: lineage.findReplay(
			step,
			'unclaimed replay',
			({ note }) => note?.claimed === true && !note.fault,
		),
		fallbackQueue: getWorkflowQueue(origin),
		item: item && (() => earlierItems.encodeItem(item, step, earlierNodes)),
	};
}

/** Goes back over nodes that changed nothing, so that every path from one item names the same step. */
function findFirstAppearance(lineage: Lineage, from: Step): Step {
	let first = from;
	for (const step of lineage.path(lineage.parent(from))) {
		if (step.item.json !== first.item.json && !first.note?.lettered) break;
		if (lineage.hasSiblings(first)) break;
		first = step;
	}
	return first;
}

/** Whether a retry of the failed call has been made since, so that this failure is not the item's result. */
function isSuperseded(lineage: Lineage, { step, cause }: Found): boolean {
	const outcome = cause && lineage.outcomes.getOutcomeAfter(cause, [step.node]);
	if (!outcome || outcome.failure === step) return false;
	return (
		outcome.events.some(({ kind }) => kind === 'retried') &&
		outcome.events.some((event) => event.isSuperseded && event.node.name === step.node)
	);
}

/** The earlier nodes that are named after the place where a replay of an unclaimed item starts. */
function getUnclaimedEarlierNodes(
	lineage: Lineage,
	failedNode: WorkflowNode | undefined,
): EarlierNode[] {
	const entries = [
		...getReplayWires(lineage.graph).map(({ to }) => to),
		...(failedNode ? [failedNode] : []),
	];
	const named = entries.flatMap((entry) => getEarlierNodes(lineage.graph, entry));
	return [...Map.groupBy(named, ({ name }) => name).values()].map(([first]) => first!);
}

/** Builds the letters for the error items, Give Up and Blocked items, and any others of one run. */
export class ItemReports {
	readonly #reporter: Reporter;
	readonly #failures: Failures;
	/** The effects that items reach after this node, as when it lies before Backoff Wait. */
	readonly #effectsAhead: WorkflowNode[];

	constructor(reporter: Reporter, failures: Failures, nodeName: string) {
		const { graph } = reporter.lineage;
		this.#reporter = reporter;
		this.#failures = failures;
		this.#effectsAhead = graph
			.getOutgoing(nodeName, 0)
			.flatMap((wire) => getEffectsAhead(graph, wire, true));
	}

	readItem(index: number, rules: ClassRules): Request {
		const { lineage } = this.#reporter;
		const found = this.#failures.assume(index, rules);
		const input = lineage.input(index).item;
		const shown = found.recognised && !('failure' in input.json) ? found.original : input;
		if (isSuperseded(lineage, found)) return { entries: [], shown, failure: found.failure };

		const causes = found.wholeBatch ?? [found.cause ?? found.step];
		const claims = [...new Set(causes.flatMap((step) => lineage.getClaims(step)))];
		const unclaimed = causes.filter((step) => lineage.getClaims(step).length === 0);
		const entries = [
			...claims.map((claim) => this.#reportClaim(claim, found, claims.length > 1)),
			...unclaimed.map((step) => this.#reportUnclaimed(step, found)),
		];
		return { entries, shown, failure: found.failure };
	}

	#reportClaim(claim: HeldClaim, found: Found & { recognised: boolean }, isShared: boolean) {
		const { lineage } = this.#reporter;
		const outcome = lineage.outcomes.getClaimOutcome(claim);
		let { failure } = found;
		if (!found.recognised && outcome.failure) failure = describeFailure(lineage, outcome.failure);
		// The workflow chose to send this item here, and would do so again on a replay.
		else if (!found.recognised && claim.isLocal)
			failure = {
				...failure,
				history: failure.history.map((attempt) => ({ ...attempt, class: 'permanent' })),
			};
		const step = found.cause ?? found.step;
		const item = isShared ? claim.steps[0]!.item : found.original;
		const report: Report = {
			...buildReport(
				this.#reporter,
				isShared ? claim.steps[0]! : step,
				item,
				assessClaim(lineage, claim, failure),
			),
			claim: { id: getKeyId(claim.ref), token: claim.ref.token },
			keepsClaim:
				this.#effectsAhead.length > 0 || getPendingEffects(lineage.graph, outcome).length > 0,
			isShared,
		};
		return { item, report };
	}

	#reportUnclaimed(step: Step, found: Found & { recognised: boolean }) {
		const { lineage } = this.#reporter;
		const item = found.wholeBatch || !found.recognised ? step.item : found.original;
		const firstAttempt = found.cause && findFirstAttempt(lineage, found.step, [found.step.node]);
		const failure = found.recognised
			? assessUnclaimed(lineage, found, this.#effectsAhead)
			: { ...found.failure, safeUntil: undefined };
		const earlierNodes = getUnclaimedEarlierNodes(
			lineage,
			found.recognised ? lineage.node(found.step) : undefined,
		);
		const { subject } = buildReport(
			this.#reporter,
			findFirstAppearance(lineage, firstAttempt ?? step),
			undefined,
			failure,
		);
		return {
			item,
			report: { ...buildReport(this.#reporter, step, item, failure, earlierNodes), subject },
		};
	}
}
