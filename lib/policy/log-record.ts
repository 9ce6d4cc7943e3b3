import type { Diagnosis } from './classify.ts';
import type { JsonObject } from './json.ts';
import { REDACTED, redact } from './redact.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One line of the log. Every text in it is redacted. */
export interface LogRecord {
	time: string;
	level: LogLevel;
	event: string;
	message?: string;
	businessId?: string;
	workflowId?: string;
	workflowName?: string;
	executionId?: string;
	executionUrl?: string;
	node?: string;
	/** n8n's execution mode, and the type of the node that started the execution. */
	mode: string;
	trigger?: string;
	key?: string;
	scope?: string;
	attempt?: number;
	/** Where the item is a failure. */
	failure?: Diagnosis;
	/** In a record for a whole run. */
	items?: number;
	elapsedMs?: number;
	/** The checkpoint from which `elapsedMs` counts. Without one it counts from the start. */
	since?: string;
	fields?: JsonObject;
}

/** An ID that looks like a card or bank number keeps its last four characters, to be found by. */
export function loggedId(id: string): string {
	const typed = id.trim();
	const clean = redact(typed, 200);
	return clean === REDACTED ? clean + redact(typed.slice(-4)) : clean;
}
