import { mergeOutcomes, type ItemOutcome } from '../core/analyzer/outcome-events.ts';
import {
	getRepeatRisk,
	getSafeUntil,
	type RepeatRisk,
	type RiskOptions,
	type SafetyWindows,
} from '../core/analyzer/outcome-rules.ts';
import { getReplayPath, getReplayWires } from '../core/analyzer/replay-path.ts';
import { isClaimNode, isConfirmNode, type WorkflowNode } from '../core/analyzer/workflow-json.ts';
import { IDEMPOTENT_FOR_MS, latestClass, type Failure } from '../policy/failure.ts';
import type { Found } from './failure-tracing.ts';
import type { HeldClaim, Lineage, Step } from './lineage.ts';

// A failure says what one node did. A letter's class must say what a replay would repeat.

const parseTime = (timestamp: string | undefined) => Date.parse(timestamp ?? '') || undefined;

/** What the user has declared on Claim. Several claims are as safe as the least safe of them. */
export function getClaimWindows(claims: HeldClaim[]): SafetyWindows {
	const getShortest = (read: (claim: HeldClaim) => number | undefined) =>
		claims.length > 0
			? claims.reduce((shortest, claim) => Math.min(shortest, read(claim) ?? 0), Infinity)
			: 0;
	return {
		allUntil: getShortest(({ ref }) => parseTime(ref.safeUntil)),
		keyUntil: getShortest(({ steps }) => steps[0]!.note?.keyValidUntil),
	};
}

export function formatSafeUntil(safeUntil: number): string | undefined {
	return safeUntil > 0
		? new Date(Math.min(safeUntil, Date.now() + IDEMPOTENT_FOR_MS)).toISOString()
		: undefined;
}

/** With `isComplete`, the risk covers every attempt for the item, so its absence disproves an unknown outcome. */
function applyRisk(
	failure: Failure,
	{ effects, safeUntil }: RepeatRisk,
	isComplete: boolean,
): Failure {
	if (effects.length > 0)
		return { ...failure, class: 'unknown', safeUntil: formatSafeUntil(safeUntil) };
	if (!isComplete) return failure;
	const latest = latestClass(failure);
	return { ...failure, class: latest === 'unknown' ? 'transient' : latest };
}

function addDeclaredWindow(windows: SafetyWindows, { node, safeUntil }: Failure): SafetyWindows {
	const until = parseTime(safeUntil);
	return node && until ? { ...windows, node: { name: node, until } } : windows;
}

/** What an unguarded replay did for the item beside its claim, which the next replay would do again. */
function addUnguardedOutcome(
	lineage: Lineage,
	{ steps }: HeldClaim,
	outcome: ItemOutcome,
): ItemOutcome {
	const start = lineage.path(steps[0]).find(({ note }) => note?.replayed);
	const isGuarded = !start || getReplayPath(lineage.graph, lineage.node(start)!).isGuarded;
	return isGuarded ? outcome : mergeOutcomes(outcome, lineage.outcomes.getUnclaimedOutcome(start));
}

export interface AssessOptions extends RiskOptions {
	/** Nodes whose results do not count. */
	ignores?: (node: WorkflowNode) => boolean;
}

/** The failure as it bears on a claim's key and letter. */
export function assessClaim(
	lineage: Lineage,
	claim: HeldClaim,
	failure: Failure,
	options: AssessOptions = {},
): Failure {
	const { events, ...outcome } = addUnguardedOutcome(
		lineage,
		claim,
		lineage.outcomes.getClaimOutcome(claim),
	);
	const counted = { ...outcome, events: events.filter(({ node }) => !options.ignores?.(node)) };
	const windows = addDeclaredWindow(getClaimWindows([claim]), failure);
	const risk = getRepeatRisk(lineage.graph, counted, windows, options);
	return applyRisk(
		{ ...failure, safeUntil: failure.safeUntil ?? claim.ref.safeUntil },
		risk,
		claim.isLocal,
	);
}

/** The item as it entered one of `targets` on its first attempt, before any retry. */
export function findFirstAttempt(
	lineage: Lineage,
	from: Step,
	targets: string[],
): Step | undefined {
	let entry: Step | undefined;
	let wasRetried = false;
	for (const step of lineage.path(from)) {
		if (step.note?.claimed || isConfirmNode(lineage.node(step))) break;
		wasRetried ||= step.note?.retry !== undefined;
		if (!targets.includes(step.node)) continue;
		if (entry && !wasRetried) break;
		[entry, wasRetried] = [lineage.parent(step), false];
	}
	return entry;
}

/** The failure of an item that has no claim. Its replay starts where Dead Letter Trigger is connected. */
export function assessUnclaimed(
	lineage: Lineage,
	found: Found,
	effectsAhead: WorkflowNode[],
): Failure {
	const { graph } = lineage;
	const { failure, step } = found;
	const replayTargets = getReplayWires(graph).flatMap(({ to }) => (isClaimNode(to) ? [] : to.name));
	const [targets = [], entry] =
		[replayTargets, [step.node]]
			.map((names) => [names, findFirstAttempt(lineage, step, names)] as const)
			.find(([, first]) => first) ?? [];
	if (!entry) return found.shared ? { ...failure, class: 'unknown' } : failure;

	const windows = addDeclaredWindow({}, failure);
	const risk = getRepeatRisk(graph, lineage.outcomes.getOutcomeAfter(entry, targets), windows, {
		countsPending: true,
	});
	// No key stays pending to record how the attempts after this letter end.
	for (const node of effectsAhead) {
		risk.effects.push(node);
		risk.safeUntil = Math.min(risk.safeUntil, getSafeUntil(graph, node, windows));
	}
	return applyRisk(failure, risk, found.cause !== undefined);
}
