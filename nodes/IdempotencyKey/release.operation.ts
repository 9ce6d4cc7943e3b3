import type { IExecuteFunctions } from 'n8n-workflow';
import { getOptions, isBuiltInNode } from '../../lib/core/analyzer/workflow-json.ts';
import { getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { assessClaim } from '../../lib/n8n/failure-assessment.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { classRuleFields, optionsOf, readClassRules } from '../../lib/n8n/fields.ts';
import type { Lineage } from '../../lib/n8n/lineage.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { afterAttempt } from '../../lib/policy/failure.ts';
import { lockKeys } from '../../lib/store/key-rows.ts';
import { fileReports, type Report } from '../../lib/store/reports.ts';
import { alwaysByKeyField, claimReader, findClaimFields, unknownKey } from './find-claim.ts';

export const releaseFields = [...findClaimFields, optionsOf(alwaysByKeyField, ...classRuleFields)];

/** Whether a webhook's sender still waits and will get an error status, so that it keeps the item. */
function tellsSender(context: IExecuteFunctions, { graph, execution }: Lineage): boolean {
	const hasRun = ({ name }: { name: string }) => execution.getTasks(name).length > 0;
	const isWaiting =
		context.getMode() === 'webhook' &&
		graph.nodes.some(
			(node) =>
				isBuiltInNode(node, 'webhook') &&
				hasRun(node) &&
				['responseNode', 'lastNode'].includes(node.parameters?.responseMode as string),
		) &&
		!graph.nodes.some((node) => isBuiltInNode(node, 'respondToWebhook') && hasRun(node));
	const [next, ...others] = graph
		.getOutgoing(context.getExecuteData().node.name, 0)
		.map(({ to }) => to);
	if (!isWaiting || !next || others.length > 0) return false;
	return (
		isBuiltInNode(next, 'stopAndError') ||
		(isBuiltInNode(next, 'respondToWebhook') && Number(getOptions(next).responseCode) >= 400)
	);
}

/** Frees keys. A failed item becomes a letter too, unless its sender is told to deliver it again. */
export async function release(batch: Batch): Promise<void> {
	const { context } = batch;
	const failures = new Failures(batch);
	const { lineage } = failures;
	const origin = originOf(context);
	const senderKeepsItem = origin.manual || tellsSender(context, lineage);
	const readClaims = claimReader(batch, lineage);
	const deliberate = afterAttempt([], {
		class: 'transient',
		reason: 'released',
		message: 'The workflow released the key',
		at: new Date().toISOString(),
	});
	const entries = await batch.readLeniently(async (item, index) => {
		const found = failures.find(index, readClassRules(batch.parameters, index), 'any');
		const targets = (await readClaims(index)).map(({ ref, held }) => {
			// Without a failure, the user's Release is the word that nothing was done.
			const failure = !found
				? deliberate
				: held
					? assessClaim(lineage, held, found.failure, { countsPending: true })
					: found.shared
						? { ...found.failure, class: 'unknown' as const }
						: found.failure;
			const letterPolicy = found && !senderKeepsItem ? undefined : 'if_open';
			const report: Report = {
				failure,
				origin,
				subject: getKeyId(ref),
				fallbackQueue: ref.scope,
				kind: 'release',
				letterPolicy,
			};
			return { ref, report };
		});
		return { targets, shown: found && !('failure' in item.json) ? found.original : item };
	});
	if (entries.length === 0) return;

	const db = await connect(context);
	const targets = entries.flatMap((entry) => entry.targets);
	const filed = await db.transaction(async (tx) => {
		const rows = await lockKeys(
			tx,
			targets.map(({ report }) => report.subject),
		);
		const known = targets.filter(({ report }) => rows.has(report.subject));
		const reports = known.map(({ ref, report }) => ({
			...report,
			claim: { id: report.subject, token: ref.token ?? rows.get(report.subject)!.token! },
		}));
		const results = await fileReports(tx, reports);
		return new Map(known.map((target, position) => [target, results[position]!]));
	});
	const watch = ClaimWatch.get(context, db);
	for (const { ref, report } of filed.keys()) watch.removeClaim(report.subject, ref.token);
	for (const {
		index,
		targets: [target],
		shown,
	} of entries) {
		const result = filed.get(target!);
		if (!result) {
			batch.fail(index, unknownKey());
			continue;
		}
		const { key, keyId, scope, token } = target!.ref;
		const idempotency = {
			key,
			...(keyId && { keyId }),
			scope,
			state: result.key?.state,
			// The token stays, so that a Dead Letter Write further on still finds the stored item.
			...(result.superseded ? { refused: 'taken_over' } : { token }),
			...(result.letter && { letterId: result.letter.id }),
		};
		batch.send(0, index, { json: { ...shown.json, idempotency }, binary: shown.binary });
	}
}
