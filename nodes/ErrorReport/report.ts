import type { Batch } from '../../lib/n8n/batch.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { alertOf } from '../../lib/policy/alert.ts';
import type { ErrorReport } from '../../lib/policy/error-report.ts';
import { RETRY_WARNING } from '../../lib/policy/failure.ts';
import { paced } from '../../lib/policy/pace.ts';
import { group } from './grouping.ts';
import { describe } from './occurrence.ts';
import { objectionToRetry } from './retry-advice.ts';
import { readSettings } from './settings.ts';

const NOTIFY = 0;
const HOLD = 1;

function titleOf({ workflowName, workflowId, node }: ErrorReport): string {
	const workflow = workflowName ?? workflowId;
	return `${workflow ? `"${workflow}"` : 'A workflow'} failed${node ? ` at "${node}"` : ''}`;
}

export async function report(batch: Batch): Promise<void> {
	const { context } = batch;
	const settings = readSettings(batch);
	const failures = new Failures(batch);
	const here = originOf(context);
	const occurrences = [];
	for await (const index of paced(batch.items.keys())) {
		if (!failures.isFiller(index))
			occurrences.push({ ...describe(failures, index, here, settings), index });
	}
	const verdicts = await group(batch, occurrences, settings.quietSeconds);
	const time = new Date();

	for await (const [at, occurrence] of paced(occurrences.entries())) {
		const { index, report: source, details } = occurrence;
		const { held, count, grouped, dashboardUrl } = verdicts[at]!;
		const objection = await objectionToRetry(context, occurrence, held === 'duplicate');
		const alert = alertOf({
			event: 'alert',
			kind: 'error',
			problem: source.reason,
			incidentId: occurrence.groupId,
			alertId: occurrence.id,
			severity: source.severity,
			title: titleOf(source),
			message: source.message,
			lines: objection && occurrence.triggered?.execution ? [RETRY_WARNING] : undefined,
			count,
			source,
			environment: source.environment,
			time,
			dashboardUrl,
			page: { page: 'errors' },
		});
		const retry = { safe: !objection, reason: objection ?? source.reason };
		batch.send(held ? HOLD : NOTIFY, index, {
			json: { ...alert, grouped, held, retry, ...(details && { details }) },
			binary: batch.items[index]!.binary,
		});
	}
}
