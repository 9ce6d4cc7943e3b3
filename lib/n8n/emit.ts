import { setTimeout as sleep } from 'node:timers/promises';
import type { INodeExecutionData, IRun, ITriggerFunctions } from 'n8n-workflow';

const RENEW_MS = 10_000;

export interface Watch {
	/** n8n may never report the end of an execution whose worker died. */
	longestSeconds: number;
	/** Keeps the lease on what the execution was given. A failed renewal is made up by the next. */
	renew?: () => Promise<unknown>;
}

/** Starts an execution with these items and waits for its end, which n8n may report without a run. */
export async function emitAndWait(
	context: ITriggerFunctions,
	items: INodeExecutionData[],
	{ longestSeconds, renew }: Watch,
): Promise<IRun | 'overdue' | undefined> {
	const done = context.helpers.createDeferredPromise<IRun>();
	const ended = new AbortController();
	const renewal = setInterval(() => void renew?.().catch(() => {}), RENEW_MS).unref();
	try {
		context.emit([items], undefined, done);
		const overdue = sleep(longestSeconds * 1000, 'overdue' as const, {
			signal: ended.signal,
			ref: false,
		});
		return await Promise.race([done.promise, overdue]);
	} finally {
		clearInterval(renewal);
		ended.abort();
	}
}
