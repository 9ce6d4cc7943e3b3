import { setTimeout as sleep } from 'node:timers/promises';
import type { IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { getExecutionAnalysis } from '../../lib/n8n/execution/analysis.ts';
import { ExecutionSupervisor } from '../../lib/n8n/execution/supervisor.ts';
import { Lineage } from '../../lib/n8n/lineage.ts';
import type { Database } from '../../lib/store/database.ts';
import { endReplay, returnLetters } from '../../lib/store/replays.ts';
import { findHarmlessReplays, leaseBatch, type ReplaySettings } from './replayer.ts';

const POLL_MS = 1000;

/** Leases one batch of due letters for a run in the editor, and waits for one if there is none. */
export async function takeEditorBatch(
	context: IExecuteFunctions,
	db: Database,
	settings: ReplaySettings,
): Promise<INodeExecutionData[]> {
	const signal = context.getExecutionCancelSignal();
	for (; !signal?.aborted; await sleep(POLL_MS, undefined, { signal }).catch(() => {})) {
		const { ids, token, items } = await leaseBatch(db, settings);
		if (ids.length === 0) continue;
		ExecutionSupervisor.get(context).onEnd(async ({ status }) => {
			if (status === 'waiting') return;
			// A test that did nothing for a letter uses up none of its tries.
			const lineage = new Lineage(getExecutionAnalysis(context));
			await returnLetters(db, findHarmlessReplays(lineage, context.getNode().name), token);
			await endReplay(db, ids, token, false);
		});
		return items;
	}
	return [];
}
