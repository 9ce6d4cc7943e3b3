import type { IExecuteFunctions } from 'n8n-workflow';
import { getClaimRegion } from '../../core/analyzer/claim-region.ts';
import { isWorkEvent, type ItemOutcome } from '../../core/analyzer/outcome-events.ts';
import { getCompletion, hasSucceededEffect } from '../../core/analyzer/outcome-rules.ts';
import { getNodesAhead } from '../../core/analyzer/work-paths.ts';
import type { WorkflowGraph } from '../../core/analyzer/workflow-graph.ts';
import { isBuiltInNode, type WorkflowNode } from '../../core/analyzer/workflow-json.ts';
import { getKeyId } from '../../core/idempotency/item-refs.ts';
import { classify } from '../../policy/classify.ts';
import { evidenceOf } from '../../policy/evidence.ts';
import { afterAttempt, type Failure } from '../../policy/failure.ts';
import { paced } from '../../policy/pace.ts';
import { confirmKeys, type Confirmation } from '../../store/confirmations.ts';
import type { Database } from '../../store/database.ts';
import { readKeys } from '../../store/key-rows.ts';
import { fileReports, type Report } from '../../store/reports.ts';
import { assessClaim } from '../failure-assessment.ts';
import { describeFailure } from '../failure-tracing.ts';
import { getExecutionData, isEditorRun } from '../internals/engine.ts';
import { Lineage, type HeldClaim } from '../lineage.ts';
import { originOf } from '../origin.ts';
import { getExecutionAnalysis } from './analysis.ts';

/** A claim that no node of the execution has settled. */
export interface OpenClaim {
	id: string;
	token: string;
	db: Database;
	node: WorkflowNode;
	leaseSeconds: number;
	confirmsElsewhere?: boolean;
	/** Set when Confirm received the item while another part of it had yet to run. */
	deferred?: { confirmation: Confirmation; node: WorkflowNode };
	/** Set when Dead Letter Write received the item while it could still be retried. */
	isDeadLettered?: boolean;
}

const MESSAGES = {
	claim_interrupted: 'Claim stored the item but did not send it on, so its work was not begun',
	not_started: 'The execution ended before the work for this item began',
	not_settled: 'The execution ended without confirming this item or reporting a failure',
};

function buildFailure(
	reason: keyof typeof MESSAGES,
	failureClass: Failure['class'] = 'transient',
): Failure {
	return afterAttempt([], {
		class: failureClass,
		reason,
		message: MESSAGES[reason],
		at: new Date().toISOString(),
	});
}

/** The error that stopped the execution. It need not be this item's, so its class decides nothing. */
function getExecutionFailure(context: IExecuteFunctions): Failure | undefined {
	const { error, lastNodeExecuted: node } = getExecutionData(context).resultData;
	const now = new Date();
	const diagnosis = error && classify(evidenceOf({ error }), now.getTime());
	return (
		diagnosis && afterAttempt([], { ...diagnosis, class: 'transient', at: now.toISOString(), node })
	);
}

/** Whether some of the item's work never ran, for a reason other than a filter. */
function hasUnstartedWork(graph: WorkflowGraph, { events }: ItemOutcome): boolean {
	return events.some((event) => {
		if (event.isNested) return false;
		if (!event.wire)
			return ['skipped', 'simulated'].includes(event.kind) && isWorkEvent(graph, event);
		const { effects, hasClaim, hasConfirm, hasDeadLetterWrite } = getNodesAhead(graph, event.wire);
		return effects.length > 0 || hasClaim || hasConfirm || hasDeadLetterWrite;
	});
}

/** Whether a node can have sent the data of claimed items that never reached it. */
function readsOtherItems(graph: WorkflowGraph, claim: WorkflowNode): boolean {
	const { nodes } = getClaimRegion(graph, claim);
	const names = [claim, ...nodes].map(({ name }) => name);
	return nodes.some((node) =>
		graph
			.getFacts(node)
			.references.some(
				({ name, selector }) => selector === 'all' && (name === undefined || names.includes(name)),
			),
	);
}

/** Whether the workflow passes its claims to another execution, which will confirm them. */
export function handsOverClaims(
	context: IExecuteFunctions,
	graph: WorkflowGraph,
	claim: WorkflowNode,
): boolean {
	const { confirms, startsSubWorkflow } = getClaimRegion(graph, claim);
	return confirms.length === 0 && (startsSubWorkflow || context.getMode() === 'integrated');
}

type Decision = Pick<Report, 'failure' | 'letterPolicy'> | 'confirm' | 'keep';

function decideSettlement(
	context: IExecuteFunctions,
	lineage: Lineage,
	open: OpenClaim,
	claim: HeldClaim,
	hasSucceeded: boolean,
): Decision {
	const { graph } = lineage;
	const outcome = lineage.outcomes.getClaimOutcome(claim);
	if (open.deferred && getCompletion(graph, outcome, open.deferred.node) === 'complete')
		return 'confirm';
	const isEditor = isEditorRun(context);
	const didWork = hasSucceededEffect(graph, {
		...outcome,
		events: outcome.events.filter(({ isNested }) => !isNested),
	});
	const handsOver = open.confirmsElsewhere || handsOverClaims(context, graph, open.node);
	const isUnstarted = hasUnstartedWork(graph, outcome);
	const isBeingBuilt = context.getMode() === 'manual' && !didWork;
	if (
		handsOver &&
		hasSucceeded &&
		!outcome.failure &&
		!open.isDeadLettered &&
		!isUnstarted &&
		!isBeingBuilt
	)
		return 'keep';

	const cause = outcome.failure
		? describeFailure(lineage, outcome.failure)
		: getExecutionFailure(context);
	// An effect on a failure branch can be a fallback, unless that branch also keeps the item as a letter.
	const options = { countsAlerts: !open.isDeadLettered };
	const failure = assessClaim(lineage, claim, cause ?? buildFailure('not_settled'), options);
	if (failure.class === 'unknown') return { failure };
	const editorPolicy = isEditor ? (outcome.failure ? 'if_open' : 'none') : undefined;
	if (outcome.failure || open.isDeadLettered) return { failure, letterPolicy: editorPolicy };
	if (isUnstarted)
		return { failure: cause ?? buildFailure('not_started'), letterPolicy: editorPolicy };
	if (!didWork && !graph.memoize(readsOtherItems, open.node))
		return { failure, letterPolicy: editorPolicy ?? 'drop' };
	return { failure: { ...buildFailure('not_settled', 'unknown'), safeUntil: claim.ref.safeUntil } };
}

/** A sub-workflow that wrote the item's letter could not see what this execution had done for the item. */
function findDoubtOutsideSubWorkflows(lineage: Lineage, claim: HeldClaim): Failure | undefined {
	const ignores = (node: WorkflowNode) => isBuiltInNode(node, 'executeWorkflow');
	const failure = assessClaim(lineage, claim, buildFailure('not_settled'), { ignores });
	return failure.class === 'unknown' ? failure : undefined;
}

function findHeldClaims(lineage: Lineage, nodes: Set<WorkflowNode>): Map<string, HeldClaim> {
	const found = new Map<string, HeldClaim>();
	for (const { name } of nodes) {
		for (const run of lineage.execution.getTasks(name).keys()) {
			for (const step of lineage.execution.getSteps({ previousNode: name, previousNodeRun: run })) {
				const [claim] = lineage.getClaims(step);
				if (claim) found.set(`${getKeyId(claim.ref)} ${claim.ref.token}`, claim);
			}
		}
	}
	return found;
}

/** Confirms, releases or dead-letters the claims that an execution leaves open, by what ran for each. */
export async function settleClaims(
	context: IExecuteFunctions,
	db: Database,
	claims: OpenClaim[],
	hasSucceeded: boolean,
): Promise<void> {
	const rows = await readKeys(
		db,
		claims.map(({ id }) => id),
	);
	const lineage = new Lineage(getExecutionAnalysis(context));
	const held = findHeldClaims(lineage, new Set(claims.map(({ node }) => node)));
	const origin = originOf(context);
	const confirmations: Confirmation[] = [];
	const reports: Report[] = [];
	for await (const open of paced(claims)) {
		const { id, token } = open;
		const row = rows.get(id);
		if (row?.token !== token || row.state === 'confirmed') continue;
		const claim = held.get(`${id} ${token}`);
		const report = {
			claim: { id, token },
			subject: id,
			origin: { ...origin, node: open.node.name },
			fallbackQueue: row.scope,
		};
		const decision = claim
			? decideSettlement(context, lineage, open, claim, hasSucceeded)
			: {
					failure: buildFailure('claim_interrupted'),
					letterPolicy: origin.manual ? ('none' as const) : undefined,
				};
		if (decision === 'confirm') confirmations.push(open.deferred!.confirmation);
		else if (row.state === 'pending' && decision !== 'keep')
			reports.push({ ...report, ...decision, kind: 'silence' });
		else if (claim && row.reported) {
			const failure = findDoubtOutsideSubWorkflows(lineage, claim);
			if (failure) reports.push({ ...report, failure });
		}
	}
	if (confirmations.length > 0)
		await confirmKeys(db, confirmations, `Confirm in execution ${context.getExecutionId()}`);
	if (reports.length > 0) await db.transaction((tx) => fileReports(tx, reports));
}
