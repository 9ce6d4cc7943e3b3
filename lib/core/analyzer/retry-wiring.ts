import { isDeepStrictEqual } from 'node:util';
import { Problem } from '../../policy/problem.ts';
import { routesByContent } from './work-paths.ts';
import { carriesFailures, type Wire, type WorkflowGraph } from './workflow-graph.ts';
import {
	continuesOnError,
	isClaimNode,
	isConfirmNode,
	isPackageNode,
	type WorkflowNode,
} from './workflow-json.ts';

/** Whether two nodes make the same request, as when Retry leads to a copy of the failed node. */
export function isSameCall(first: WorkflowNode, second: WorkflowNode): boolean {
	return first.type === second.type && isDeepStrictEqual(first.parameters, second.parameters);
}

function findRetryProblem(graph: WorkflowGraph, backoff: WorkflowNode): Problem | undefined {
	const retryWires = graph.getOutgoing(backoff.name, 0);
	const feeders = [...graph.getAncestors(backoff.name)];
	const isCall = (node: WorkflowNode) => graph.getFacts(node).role !== 'transform';
	const canFail = (node: WorkflowNode) =>
		isCall(node) ||
		continuesOnError(node) ||
		isPackageNode(node, 'circuitBreaker', 'check') ||
		isPackageNode(node, 'throttle', 'rate', 'acquire');

	// A retry that passes its own Claim again is a Duplicate, unless Release has freed the key.
	const isReleased = feeders.some((node) => isPackageNode(node, 'idempotencyKey', 'release'));
	const canPass = ({ from }: Wire) =>
		from !== backoff && !isConfirmNode(from) && (isReleased || !isClaimNode(from));
	const retriesCall = graph
		.traceNodes(retryWires, canPass)
		.some((node) => canFail(node) && feeders.some((feeder) => isSameCall(feeder, node)));
	if (!retriesCall) {
		const target = retryWires[0] ? `to "${retryWires[0].to.name}"` : 'to no node';
		return new Problem(
			`The Retry output of "${backoff.name}" leads ${target}, so the failed call is never made again`,
			'Connect Retry to the node that failed, or to the Check or Throttle directly before it',
		);
	}

	const carriesSuccesses = (wire: Wire) =>
		wire.from !== backoff && !carriesFailures(wire) && !routesByContent(graph, wire.from);
	const successWires = graph.traceWires(retryWires, carriesSuccesses);
	const call = successWires.map(({ to }) => to).findLast(isCall);
	if (!call || !successWires.some(({ to }) => to === backoff)) return undefined;
	return new Problem(
		`The successful items of "${call.name}" reach "${backoff.name}", which would send them again`,
		`Set 'On Error' of "${call.name}" to 'Continue (using error output)', and connect only that output to "${backoff.name}"`,
	);
}

/** Why a Backoff Wait node cannot retry as it is connected, or undefined if it can. */
export const getRetryProblem = (graph: WorkflowGraph, backoff: WorkflowNode) =>
	graph.memoize(findRetryProblem, backoff);
