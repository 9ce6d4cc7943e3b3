import type { IExecuteFunctions } from 'n8n-workflow';
import { isBuiltInNode } from '../../lib/core/analyzer/workflow-json.ts';
import type { Batch } from '../../lib/n8n/batch.ts';
import { connect, postgresCredential } from '../../lib/n8n/connect.ts';
import { getWorkflowGraph } from '../../lib/n8n/execution/analysis.ts';
import { getExecutionData } from '../../lib/n8n/internals/engine.ts';
import { pruneWatching } from '../../lib/n8n/upkeep.ts';
import { SEVERITIES } from '../../lib/policy/letter.ts';
import { redact } from '../../lib/policy/redact.ts';
import type { Database } from '../../lib/store/database.ts';
import {
	recordFailures,
	settleGroupAlerts,
	type Occurrence,
	type Tally,
} from '../../lib/store/error-groups.ts';
import { patiently } from '../../lib/store/patience.ts';

export interface Verdict {
	/** Why the failure goes to Hold, if it does. */
	held: 'repeat' | 'low_severity' | 'duplicate' | null;
	count: number;
	grouped: boolean;
	dashboardUrl?: string | null;
}

/** Whether the nodes after Notify got their turn and none of them failed. */
function wasDelivered(context: IExecuteFunctions): boolean {
	const { error, lastNodeExecuted = '', runData } = getExecutionData(context).resultData;
	if (context.getExecutionCancelSignal()?.aborted) return false;
	if (!error) return true;
	const { name } = context.getExecuteData().node;
	const graph = getWorkflowGraph(context);
	const wires = graph.getOutgoing(name, 0);
	const failedNode = graph.getNode(lastNodeExecuted);
	const failedToDeliver =
		graph.traceNodes(wires).includes(failedNode!) && !isBuiltInNode(failedNode, 'stopAndError');
	return wires.every(({ to }) => runData[to.name]) && !failedToDeliver;
}

function watchDelivery(context: IExecuteFunctions, db: Database, alerts: Occurrence[]): void {
	if (alerts.length === 0) return;
	context.onExecutionFinish?.(() =>
		patiently(() => settleGroupAlerts(db, alerts, wasDelivered(context))),
	);
}

function verdictsFrom(occurrences: Occurrence[], tallies: Tally[]): Verdict[] {
	const groups = new Map(tallies.map((tally) => [tally.groupId, tally]));
	const fresh = new Set(tallies.flatMap((tally) => tally.fresh));
	return occurrences.map(({ id, groupId, urgent }) => {
		const { burst = 1, notice, dashboardUrl } = groups.get(groupId) ?? {};
		const reason = urgent ? 'repeat' : 'low_severity';
		const held = !fresh.delete(id) ? 'duplicate' : id === notice ? null : reason;
		return { held, count: burst, grouped: true, dashboardUrl };
	});
}

/** What an empty store would answer. */
function talliesOfRun(occurrences: Occurrence[]): Tally[] {
	const rank = ({ report }: Occurrence) => SEVERITIES.indexOf(report.severity);
	return [...Map.groupBy(occurrences, ({ groupId }) => groupId)].map(([groupId, members]) => {
		const worst = members.reduce((most, each) => (rank(each) > rank(most) ? each : most));
		const fresh = [...new Set(members.map(({ id }) => id))];
		return {
			groupId,
			burst: fresh.length,
			fresh,
			notice: worst.urgent ? worst.id : null,
			dashboardUrl: null,
		};
	});
}

/** Decides which failures notify. The results follow `occurrences`. */
export async function group(
	batch: Batch,
	occurrences: Occurrence[],
	quietSeconds: number,
): Promise<Verdict[]> {
	const { context } = batch;
	const alone = { count: 1, grouped: false };
	if (!context.getExecuteData().node.credentials?.[postgresCredential.name])
		return occurrences.map(({ urgent }) => ({ ...alone, held: urgent ? null : 'low_severity' }));
	if (context.getMode() === 'manual') {
		batch.hint('In the editor, failures are grouped within this run and are not stored');
		return verdictsFrom(occurrences, talliesOfRun(occurrences));
	}
	try {
		const db = await connect(context);
		const rows = occurrences.map(({ id, groupId, report, urgent }) => ({
			id,
			groupId,
			report,
			urgent,
		}));
		const verdicts = verdictsFrom(rows, await recordFailures(db, rows, quietSeconds));
		watchDelivery(
			context,
			db,
			rows.filter((_, at) => !verdicts[at]!.held),
		);
		pruneWatching(db, context.logger);
		return verdicts;
	} catch (fault) {
		batch.warn(
			`Failures are not stored, so each kind notifies: ${redact((fault as Error).message)}`,
		);
		// No digest will tell of a low severity now.
		const urgent = occurrences.map((occurrence) => ({ ...occurrence, urgent: true }));
		return verdictsFrom(urgent, talliesOfRun(urgent)).map((verdict) => ({
			...verdict,
			grouped: false,
		}));
	}
}
