import { stableId } from '../../policy/identifier.ts';
import { isSecretName } from '../../policy/redact.ts';
import { getUrlOrigin, listNamedValues } from './http-request.ts';
import type { WorkflowGraph } from './workflow-graph.ts';
import { hasExternalCredential, isExpression, type WorkflowNode } from './workflow-json.ts';

/** The destination of a node whose host or credential is not known before it runs. */
export const UNKNOWN_DESTINATION = '?';

function findDestination(graph: WorkflowGraph, node: WorkflowNode): string {
	const hasUrl = /\.(httpRequest|graphql)$/.test(node.type);
	const origin = hasUrl ? getUrlOrigin(node) : node.type;
	// An API key that is typed into a header selects the account, as a credential does.
	const inlineSecrets = listNamedValues(node.parameters)
		.filter(({ name }) => hasUrl && isSecretName(name) && !/signature/i.test(name))
		.map(({ value }) => value);
	const isOpaque =
		!hasUrl && (!hasExternalCredential(node) || graph.getSubNodes(node.name).length > 0);
	if (!origin || isOpaque || inlineSecrets.some(isExpression)) return UNKNOWN_DESTINATION;
	const credentials = Object.values(node.credentials ?? {}).map(({ id, name }) => id ?? name);
	return stableId('destination', origin, credentials, inlineSecrets).slice(0, 8);
}

/** A short digest of the host and credential of each effect node, without repeats. */
export function getDestinations(graph: WorkflowGraph, effects: WorkflowNode[]): string[] {
	return [...new Set(effects.map((node) => graph.memoize(findDestination, node)))];
}

/** Whether the calls that were made to `earlier` are among those that go to `current`. Null is not known. */
export function compareDestinations(
	earlier: string[] | null,
	current: string[] | null,
): 'same' | 'different' | 'unknown' {
	if (!current?.length) return earlier?.length && current ? 'different' : 'same';
	if (!earlier?.length) return earlier ? 'different' : 'unknown';
	const common = earlier.filter((each) => each !== UNKNOWN_DESTINATION && current.includes(each));
	if (common.length === earlier.length) return 'same';
	const hasUnknown = [...earlier, ...current].includes(UNKNOWN_DESTINATION);
	return hasUnknown || common.length > 0 ? 'unknown' : 'different';
}
