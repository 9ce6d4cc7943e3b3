import type { ITriggerFunctions } from 'n8n-workflow';
import { emitAndWait, type Watch } from '../../lib/n8n/emit.ts';
import type { Alert } from '../../lib/policy/alert.ts';

const LONGEST_DELIVERY_SECONDS = 300;

/** Starts an execution with these alerts. Returns whether it ended well, or went into a stored wait. */
export async function deliver(
	context: ITriggerFunctions,
	alerts: Alert[],
	renew?: Watch['renew'],
): Promise<boolean> {
	const items = alerts.map((json) => ({ json }));
	const watch = { longestSeconds: LONGEST_DELIVERY_SECONDS, renew };
	const run = await emitAndWait(context, items, watch).catch(() => undefined);
	return run !== 'overdue' && (run?.status === 'success' || run?.status === 'waiting');
}
