import { Problem } from '../../policy/problem.ts';
import { getClaimRegion, isRequiredEffect, sendsIdempotencyKey } from './claim-region.ts';
import { listExpressions, readsCurrentItem } from './expressions.ts';
import { getResponseOptions } from './http-request.ts';
import { getRetryProblem } from './retry-wiring.ts';
import { leadsToEffect } from './work-paths.ts';
import type { WorkflowGraph } from './workflow-graph.ts';
import { isBuiltInNode, isPackageNode, type WorkflowNode } from './workflow-json.ts';

/** The circumstances of one run of Claim on which a refusal can depend. */
export interface ClaimRun {
	claim: WorkflowNode;
	hasSeveralItems: boolean;
	isEditorRun: boolean;
	/** The reason that 'Safe to Repeat' gives, if it is on. */
	safeBecause?: 'key' | 'harmless';
}

type Check = (graph: WorkflowGraph, node: WorkflowNode, run: ClaimRun) => Problem | undefined;

const checkRetryOnFail: Check = (graph, node, { safeBecause }) => {
	if (!node.retryOnFail || graph.getFacts(node).isIdempotent) return undefined;
	if (safeBecause === 'harmless' || (safeBecause && sendsIdempotencyKey(graph, node)))
		return undefined;
	return new Problem(
		`"${node.name}" has 'Retry On Fail' on, which repeats requests that may have succeeded`,
		`Turn off 'Retry On Fail' in the settings of "${node.name}", and connect its error output to Backoff Wait`,
	);
};

const checkNeverError: Check = (_, node) => {
	const { neverError, fullResponse } = getResponseOptions(node);
	if (!neverError || fullResponse) return undefined;
	return new Problem(
		`"${node.name}" has 'Never Error' on and omits the status code, so a failed request looks like a success`,
		`Turn off 'Never Error' in "${node.name}", or turn on 'Include Response Headers and Status'`,
	);
};

/** A node that reads only the first claimed item sends the same request for every item. */
const checkFirstItem: Check = (graph, node, { claim, hasSeveralItems }) => {
	const { references, batchUse } = graph.getFacts(node);
	const reference = references.find(
		({ name, selector }) => name === claim.name && ['first', 'last'].includes(selector),
	);
	const readsOwnItem = listExpressions(node.parameters).some(
		(source) => readsCurrentItem(source) && !source.includes('idempotency'),
	);
	const followsAggregation = getClaimRegion(graph, claim).nodes.some(
		(each) => graph.getFacts(each).batchUse === 'whole' && graph.getAncestors(node.name).has(each),
	);
	if (!hasSeveralItems || !reference || readsOwnItem || batchUse === 'whole' || followsAggregation)
		return undefined;
	return new Problem(
		`"${node.name}" reads $('${claim.name}').${reference.selector}(), so it would send one item's data for every item of the batch`,
		`Use $('${claim.name}').item in "${node.name}"`,
	);
};

const checkDisabled: Check = (graph, node, { isEditorRun }) => {
	if (!node.disabled || isEditorRun || !isRequiredEffect(graph, node)) return undefined;
	return new Problem(
		`"${node.name}" is deactivated, so Confirm would record work that was not done`,
		`Activate "${node.name}", or remove it from the path to Confirm`,
	);
};

const checkRetryWiring: Check = (graph, node) =>
	isPackageNode(node, 'backoffWait') ? getRetryProblem(graph, node) : undefined;

function mergesByPosition(node: WorkflowNode): boolean {
	const { mode, combineBy, combinationMode } = node.parameters ?? {};
	const method = mode === 'combine' ? (combineBy ?? combinationMode) : mode;
	return isBuiltInNode(node, 'merge') && /By(Position|Index)$/.test(String(method));
}

/** Whether every item that enters the node leaves by its first output, in the same order. */
function keepsPositions(graph: WorkflowGraph, node: WorkflowNode): boolean {
	if (node.disabled) return true;
	const { filtersItems, batchUse, role } = graph.getFacts(node);
	const isGate = isPackageNode(node, 'circuitBreaker') || isPackageNode(node, 'throttle');
	const drops =
		isGate || node.onError === 'continueErrorOutput' || (filtersItems && role !== 'read');
	return !drops && batchUse !== 'whole';
}

const checkPairing: Check = (graph, node, { claim, hasSeveralItems }) => {
	if (!hasSeveralItems || node.disabled || !leadsToEffect(graph, node)) return undefined;
	const { nodes, confirms } = getClaimRegion(graph, claim);
	const earlier = nodes.filter((each) => each !== node && graph.getAncestors(node.name).has(each));
	const dropper = mergesByPosition(node) && earlier.find((each) => !keepsPositions(graph, each));
	if (dropper) {
		return new Problem(
			`"${node.name}" combines items by position after "${dropper.name}", which can drop or reorder items, so it could mix two orders`,
			`Set 'Combine By' of "${node.name}" to 'Matching Fields'`,
		);
	}
	const namesKey = confirms.some(({ parameters }) => parameters?.keyFields || parameters?.key);
	if (namesKey || !graph.getFacts(node).code?.losesPairing) return undefined;
	return new Problem(
		`"${node.name}" builds new items in another order or number, so they cannot be matched to their keys`,
		`In "${node.name}", copy the 'idempotency' field to each new item or set its 'pairedItem'`,
	);
};

/** The first reason why the nodes after Claim cannot run safely, or undefined if there is none. */
export function findClaimProblem(graph: WorkflowGraph, run: ClaimRun): Problem | undefined {
	const { effects, nodes } = getClaimRegion(graph, run.claim);
	const checks: Array<[Check[], WorkflowNode[]]> = [
		[[checkRetryOnFail, checkNeverError, checkFirstItem], effects],
		[[checkDisabled, checkRetryWiring, checkPairing], nodes],
	];
	for (const [group, subjects] of checks) {
		for (const node of subjects) {
			for (const check of group) {
				const problem = check(graph, node, run);
				if (problem) return problem;
			}
		}
	}
	return undefined;
}
