import { isBuiltInNode } from '../../lib/core/analyzer/workflow-json.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { EarlierItems } from '../../lib/n8n/earlier-items.ts';
import { ClaimWatch } from '../../lib/n8n/execution/claim-watch.ts';
import { isErrorTriggerItem } from '../../lib/n8n/failed-execution.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { readClassRules } from '../../lib/n8n/fields.ts';
import type { Lineage } from '../../lib/n8n/lineage.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { plain } from '../../lib/n8n/plain.ts';
import { ItemEncoder } from '../../lib/n8n/stored-item.ts';
import { keepUp } from '../../lib/n8n/upkeep.ts';
import { triggeredError } from '../../lib/policy/evidence.ts';
import { fieldsOf } from '../../lib/policy/json.ts';
import { patiently } from '../../lib/store/patience.ts';
import { fileReports, type Filed } from '../../lib/store/reports.ts';
import { fromExecution } from './from-execution.ts';
import { ItemReports, type Request } from './from-item.ts';
import { readChoices } from './letter-fields.ts';

const LETTERED = { lettered: true };

function summary({ failure, entries }: Request, filed: Filed[]) {
	const letters = filed.flatMap(({ letter }) => letter ?? []);
	const { reason, message, status } = failure;
	if (!letters[0]) return { written: false, reason: 'already_settled', message };
	return {
		written: true,
		...plain(letters[0]),
		reason,
		message,
		...(status && { statusCode: status }),
		...(letters.length > 1 && { ids: letters.map(({ id }) => id) }),
		recovered: entries.every(({ report }) => report.claim ?? report.item),
	};
}

/** An event of the user's own may have `workflow` and `execution` fields too, and must be kept whole. */
function tellsOfExecution(lineage: Lineage, index: number): boolean {
	const input = lineage.input(index);
	if (!isErrorTriggerItem(input.item.json)) return false;
	const triggered = lineage
		.path(input)
		.some((step) => isBuiltInNode(lineage.node(step), 'errorTrigger'));
	return triggered || triggeredError(input.item.json) !== undefined;
}

export async function write(batch: Batch): Promise<void> {
	const { context, parameters } = batch;
	const failures = new Failures(batch);
	const { lineage } = failures;
	const earlierItems = new EarlierItems(lineage, new ItemEncoder(context, lineage.graph));
	const itemReports = new ItemReports(
		{ lineage, origin: originOf(context), earlierItems },
		failures,
		context.getExecuteData().node.name,
	);
	const snapshotSources = new Set([earlierItems]);
	const db = await connect(context);

	const read = await batch.readLeniently(async (item, index) => {
		const id = fieldsOf(item.json.idempotency).letterId;
		if (id !== undefined && lineage.input(index).note?.claimed) {
			// Claim wrote this letter when it sent the item to Needs Review.
			batch.pass(0, index, { deadLetter: { written: true, id, recovered: true } }, LETTERED);
			return {};
		}
		const rules = readClassRules(parameters, index);
		const failedExecution =
			tellsOfExecution(lineage, index) && (await fromExecution(context, db, item.json, rules));
		if (failedExecution) snapshotSources.add(failedExecution.earlierItems);
		const request: Request = failedExecution || itemReports.readItem(index, rules);
		for (const { report, item: original } of request.entries) {
			const claimed = report.claim !== undefined;
			Object.assign(report, readChoices(parameters, index, original?.json ?? {}, claimed));
			const stored = claimed ? undefined : await report.item?.();
			if (stored) report.item = () => Promise.resolve(stored);
		}
		return request;
	});
	const requests = read.filter((each): each is Request & { index: number } => 'entries' in each);
	if (requests.length === 0) return;

	const reports = requests.flatMap(({ entries }) => entries.map(({ report }) => report));
	for (const source of snapshotSources) await patiently(() => source.saveSnapshots(db));
	const filed = (await patiently(() => db.transaction((tx) => fileReports(tx, reports)))).values();
	const watch = ClaimWatch.get(context, db);
	for (const { claim, keepsClaim } of reports) {
		const open = claim && watch.getClaim(claim.id, claim.token);
		if (open && keepsClaim) open.isDeadLettered = true;
		else if (open) watch.removeClaim(open.id);
	}
	for (const request of requests) {
		const deadLetter = summary(
			request,
			request.entries.map(() => filed.next().value!),
		);
		batch.send(
			0,
			request.index,
			{ json: { ...request.shown.json, deadLetter }, binary: request.shown.binary },
			LETTERED,
		);
		if ('recovered' in deadLetter && !deadLetter.recovered) {
			batch.warn(
				"A failed execution's items could not be recovered. Put Claim before the work, or save failed executions.",
			);
		}
	}
	keepUp(db, context.logger);
}
