import { findEffectsWithoutKey, getClaimRegion } from '../../lib/core/analyzer/claim-region.ts';
import { UNKNOWN_DESTINATION, getDestinations } from '../../lib/core/analyzer/destinations.ts';
import type { WorkflowGraph } from '../../lib/core/analyzer/workflow-graph.ts';
import { isBuiltInNode, type WorkflowNode } from '../../lib/core/analyzer/workflow-json.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { getExecutionAnalysis, getGraphNode } from '../../lib/n8n/execution/analysis.ts';
import { handsOverClaims } from '../../lib/n8n/execution/claim-settlement.ts';
import type { Lineage } from '../../lib/n8n/lineage.ts';
import { UNIT_SECONDS } from '../../lib/policy/time-units.ts';
import { elsewhereField } from './claim-fields.ts';

/** What the workflow says about the work that follows one Claim or Skip Duplicates node. */
export interface ClaimPlan {
	node: WorkflowNode;
	confirmsElsewhere: boolean;
	/** Undefined where nothing shows where the work goes. */
	destinations?: string[];
	/** The effects that send no idempotency key. */
	effectsWithoutKey: WorkflowNode[];
	/** Whether every effect is idempotent or sends the key, so that a crash at any point is safe. */
	sendsKeyEverywhere: boolean;
	plannedWaitSeconds: number;
}

/** How long the Wait nodes after the node hold an item. No lease is renewed between two of them. */
function sumPlannedWaits(graph: WorkflowGraph, node: WorkflowNode): number {
	const waits = getClaimRegion(graph, node).nodes.filter((each) => isBuiltInNode(each, 'wait'));
	return waits.reduce((total, { parameters: p = {} }) => {
		const [amount, unit] =
			p.resume === 'timeInterval' ? [p.amount, p.unit] : [p.resumeAmount, p.resumeUnit];
		return total + (Number(amount) * (UNIT_SECONDS[unit as string] ?? 0) || 0);
	}, 0);
}

/** Where the calls after `claim` really go in this execution. A pinned node makes none. */
export function findDestinations(
	{ graph, execution }: Pick<Lineage, 'graph' | 'execution'>,
	claim: WorkflowNode,
): string[] {
	return getDestinations(
		graph,
		getClaimRegion(graph, claim).calls.filter(({ name }) => !execution.isPinned(name)),
	);
}

export function planClaim({ context, parameters }: Batch, confirmsAtOnce: boolean): ClaimPlan {
	const { execution } = getExecutionAnalysis(context);
	const graph = execution.workflow;
	const node = getGraphNode(context);
	const confirmsElsewhere = parameters.option(elsewhereField).boolean();
	const { effects, calls } = getClaimRegion(graph, node);
	const worksElsewhere =
		!confirmsAtOnce &&
		effects.length === 0 &&
		(confirmsElsewhere || handsOverClaims(context, graph, node));
	const destinations = worksElsewhere
		? [UNKNOWN_DESTINATION]
		: findDestinations({ graph, execution }, node);
	const effectsWithoutKey = graph.memoize(findEffectsWithoutKey, node);
	return {
		node,
		confirmsElsewhere,
		// Skip Duplicates with nothing after it may be recording work that was done by other means.
		destinations: confirmsAtOnce && calls.length === 0 ? undefined : destinations,
		effectsWithoutKey,
		sendsKeyEverywhere: effectsWithoutKey.length === 0 && !worksElsewhere,
		plannedWaitSeconds: graph.memoize(sumPlannedWaits, node),
	};
}
