import type { INodeExecutionData } from 'n8n-workflow';
import { getEarlierNodes } from '../../lib/core/analyzer/replay-path.ts';
import type { WorkflowGraph } from '../../lib/core/analyzer/workflow-graph.ts';
import { isBuiltInNode, type WorkflowNode } from '../../lib/core/analyzer/workflow-json.ts';
import { redactHeaders } from '../../lib/core/dead-letter/headers.ts';
import { restoreContext, type RestoredOutput } from '../../lib/core/dead-letter/replay-context.ts';
import type { ReplayRef } from '../../lib/core/idempotency/item-refs.ts';
import { restoreFiles } from '../../lib/n8n/stored-item.ts';
import type { JsonObject } from '../../lib/policy/json.ts';
import type { LeasedLetter } from '../../lib/store/replays.ts';
import type { Session } from '../../lib/store/session.ts';
import { readSnapshots } from '../../lib/store/snapshots.ts';

/** The Webhook nodes that the workflow names after the trigger. */
export function findNamedWebhooks(graph: WorkflowGraph, trigger: WorkflowNode): string[] {
	const named = graph.getOutgoing(trigger.name).flatMap(({ to }) => getEarlierNodes(graph, to));
	return [...new Set(named.map(({ name }) => name))].filter((name) =>
		isBuiltInNode(graph.getNode(name), 'webhook'),
	);
}

/** A letter that was stored without earlier items can still be a Webhook node's own item. */
function inferEarlierItems(payload: JsonObject, webhooks: string[]): RestoredOutput[] {
	const [node, ...others] = webhooks;
	const isRequest = node !== undefined && others.length === 0 && 'webhookUrl' in payload;
	return isRequest
		? [{ node, output: 0, index: 0, items: [{ json: payload }], sharesFiles: true }]
		: [];
}

/** The items that replay `letters`. Each has its earlier nodes' items in `deadLetter.earlier`. */
export async function buildReplayItems(
	db: Session,
	letters: LeasedLetter[],
	token: string,
	webhooks: string[],
): Promise<INodeExecutionData[]> {
	const snapshots = await readSnapshots(db, [
		...new Set(letters.flatMap(({ context }) => context?.snapshots ?? [])),
	]);
	return letters.map(
		({ id, queue, tries, key, scope, files, context, originalPayload, payload: stored }) => {
			// Releases before 0.3.0 stored credential headers.
			const payload = redactHeaders(stored);
			const earlier = context
				? restoreContext(context, { payload, originalPayload }, snapshots)
				: inferEarlierItems(payload, webhooks);
			const ref: ReplayRef = {
				id,
				queue,
				token,
				try: tries + 1,
				...(key && { key }),
				...(scope && { scope }),
			};
			const binary = restoreFiles(files);
			const deadLetter = earlier.length > 0 ? { ...ref, earlier } : ref;
			return { json: { ...payload, deadLetter }, ...(binary && { binary }) };
		},
	);
}
