import type { IExecuteFunctions } from 'n8n-workflow';
import type { EarlierNode } from '../../lib/core/analyzer/replay-path.ts';
import { WorkflowGraph } from '../../lib/core/analyzer/workflow-graph.ts';
import { heldBy } from '../../lib/n8n/agenda.ts';
import { EarlierItems } from '../../lib/n8n/earlier-items.ts';
import { analyzeExecution } from '../../lib/n8n/execution/analysis.ts';
import { failedRun, originOfFailure } from '../../lib/n8n/failed-execution.ts';
import { Lineage, type Step } from '../../lib/n8n/lineage.ts';
import { ItemEncoder, canReadFiles } from '../../lib/n8n/stored-item.ts';
import { applyRules, type ClassRules } from '../../lib/policy/class-rules.ts';
import { classify } from '../../lib/policy/classify.ts';
import { evidenceOf } from '../../lib/policy/evidence.ts';
import {
	RETRY_WARNING,
	afterAttempt,
	idempotent,
	type Attempt,
	type Failure,
} from '../../lib/policy/failure.ts';
import type { JsonObject } from '../../lib/policy/json.ts';
import type { Origin } from '../../lib/policy/origin.ts';
import type { Database } from '../../lib/store/database.ts';
import { claimsOfExecution, silentClaim } from '../../lib/store/recovery.ts';
import { buildReport, type Reporter, type Request } from './from-item.ts';

/** What the saved execution shows of the failed node and its items. Its workflow is not available here. */
async function readFailedRun(context: IExecuteFunctions, origin: Origin) {
	const { run, later, runData, exact, itemsAreStored } = await failedRun(context, origin);
	const graph = new WorkflowGraph({ nodes: run ? [run.node] : [], connections: {} });
	const analysis = analyzeExecution(graph, runData);
	const items = (run && !itemsAreStored && run.data.main?.[0]) || [];
	const lineage = new Lineage(analysis, { node: '', source: run?.source?.main?.[0], items });
	// Items that still waited for a permit at Throttle.
	const waiting = later.flatMap((each) => {
		const held = heldBy(each);
		const line = held && new Lineage(analysis, { node: '', ...held });
		return line ? held.indexes.map((index) => line.input(index)) : [];
	});
	const inputs = items.map((_, index) => lineage.input(index));
	return {
		lineage,
		exact,
		waiting,
		inputs,
		itemsAreStored,
		facts: run && graph.getFacts(run.node),
	};
}

/** Any ancestor may be named by a node after the failed one, so all of them are kept. */
function listEarlierNodes(lineage: Lineage, step: Step): EarlierNode[] {
	const [failedNode] = lineage.graph.nodes;
	const { references = [], readsBinary = false } = failedNode
		? lineage.graph.getFacts(failedNode)
		: {};
	const ancestors = lineage
		.path(step)
		.map(({ node }) => ({ name: node, selector: 'item' as const }));
	return [...Map.groupBy([...references, ...ancestors], ({ name }) => name)].flatMap(
		([name, group]) =>
			name ? { name, selectors: new Set(group.map(({ selector }) => selector)), readsBinary } : [],
	);
}

async function buildUnclaimedEntry(
	context: IExecuteFunctions,
	reporter: Reporter,
	step: Step,
	failure: Failure,
) {
	const { item } = step;
	const hasFiles = await canReadFiles(context, item);
	const message = `The item's files are missing, because an error workflow cannot read them. Put Claim before the work to keep them. ${failure.message}`;
	// A replay without the files would send an incomplete item, so the letter waits for a person.
	const withoutFiles = {
		...failure,
		class: failure.class === 'unknown' ? failure.class : ('permanent' as const),
		reason: 'files_missing',
		message,
		safeUntil: undefined,
	};
	const report = buildReport(reporter, step, undefined, hasFiles ? failure : withoutFiles);
	report.item = () =>
		reporter.earlierItems.encodeItem(
			item,
			step,
			listEarlierNodes(reporter.lineage, step),
			hasFiles,
		);
	return { item, report };
}

/** The letters for an Error Trigger's item: from the failed execution's claims, or else from its data. */
export async function fromExecution(
	context: IExecuteFunctions,
	db: Database,
	json: JsonObject,
	rules: ClassRules,
): Promise<Request & Pick<Reporter, 'earlierItems'>> {
	const origin = originOfFailure(json);
	const now = new Date();
	const diagnosis = applyRules(classify(evidenceOf(json), now.getTime()), rules);
	const attempt: Attempt = { ...diagnosis, at: now.toISOString(), node: origin.node };
	const inDoubt = afterAttempt([], { ...attempt, class: 'unknown' });

	const claims = origin.executionId ? await claimsOfExecution(db, origin.executionId) : [];
	const { lineage, inputs, waiting, exact, facts, itemsAreStored } = await readFailedRun(
		context,
		origin,
	);
	const earlierItems = new EarlierItems(lineage, new ItemEncoder(context, lineage.graph));
	const reporter = { lineage, origin, earlierItems };
	// Of several items, any may have gone through before the node stopped.
	const isOneRequest =
		exact && inputs.length === 1 && (facts?.role !== 'effect' || facts.makesOneRequest);
	const failure = isOneRequest ? afterAttempt([], attempt) : inDoubt;
	const known =
		exact && facts?.role !== 'transform' && facts?.isIdempotent
			? idempotent(failure, now.getTime())
			: failure;
	// No node of this package ran in that execution, so none can stop n8n's Retry.
	const warned =
		facts && !facts.isIdempotent
			? { ...known, message: `${known.message.slice(0, 450)}. ${RETRY_WARNING}` }
			: known;
	const unsent = afterAttempt([], { ...attempt, class: 'transient', reason: 'not_sent' });

	const entries: Request['entries'] = claims.map((claim) => ({
		report: { ...silentClaim(claim, 'silence', inDoubt), kind: 'execution' },
	}));
	// After a crash the saved stack may be old, and the waiting items may have gone since.
	const groups = [
		[exact || claims.length === 0 ? inputs : [], warned],
		[waiting, exact ? unsent : inDoubt],
	] as const;
	for (const [steps, outcome] of groups) {
		for (const step of steps.filter((each) => lineage.getClaims(each).length === 0))
			entries.push(await buildUnclaimedEntry(context, reporter, step, outcome));
	}
	if (entries.length === 0 && inputs.length === 0 && !itemsAreStored) {
		const nowhere: Step = {
			node: origin.node ?? diagnosis.message,
			run: 0,
			output: 0,
			index: 0,
			item: { json: {} },
		};
		entries.push({
			report: buildReport(reporter, nowhere, undefined, {
				...inDoubt,
				reason: 'item_not_recovered',
			}),
		});
	}
	const {
		workflowId: id,
		workflowName: name,
		executionId,
		executionUrl: url,
		node: lastNodeExecuted,
	} = origin;
	const shown = {
		json: { workflow: { id, name }, execution: { id: executionId, url, lastNodeExecuted } },
	};
	return { entries, shown, failure: known, earlierItems };
}
