import type { Failure } from './failure.ts';
import { stableId } from './identifier.ts';
import type { FailureClass } from './known-messages.ts';
import type { Severity } from './letter.ts';
import { REDACTED } from './redact.ts';

/** One failure, as it is stored and shown. Every text in it is redacted. */
export interface ErrorReport {
	workflowId: string | null;
	workflowName: string | null;
	node: string | null;
	message: string;
	class: FailureClass;
	reason: string;
	status: number | null;
	severity: Severity;
	environment: string;
	executionId: string | null;
	executionUrl: string | null;
}

/** The parts of a message that differ between like failures. */
const VARYING = [
	/[^\s@"'<>(]{1,64}@[\w.-]{1,255}/g,
	/(?<=\)=\().*?(?=\))/g,
	/\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b/g,
];

/** Has a digit, or is a random run of letters such as `cus_NffrFeUfNVHib` or `deadbeef`. */
function isIdentifier(word: string): boolean {
	return (
		/\d|^[a-f]{8,}$|^[a-z]{2,5}_[a-z]*[A-Z]/.test(word) ||
		(word.length >= 10 && /[a-z][A-Z]{2}/.test(word))
	);
}

/** What is left of a message without its IDs and numbers. */
export function patternOf(message: string): string {
	return VARYING.reduce((text, part) => text.replace(part, '#'), message.replaceAll(REDACTED, '#'))
		.replace(/[\w-]+/g, (word) => (isIdentifier(word) ? '#' : word))
		.replace(/#(?:\W*#)+/g, '#')
		.replace(/\s+/g, ' ')
		.toLowerCase()
		.slice(0, 160);
}

export function groupIdOf(report: ErrorReport): string {
	const { environment, workflowId, node, status, reason, message } = report;
	return stableId('errors', environment, workflowId, node, status, reason, patternOf(message));
}

/** Texts are in lower case, and an empty one matches anything. */
export interface SeverityRule {
	workflow: string;
	node: string;
	message: string;
	class: FailureClass | 'any';
	severity: Severity;
}

/** `stopsAll` is for a trigger that failed, after which the workflow does not run at all. */
function usualSeverity(failure: Failure, stopsAll: boolean): Severity {
	// The circuit's own alert tells of an outage.
	if (failure.blocked && failure.reason === 'circuit_open') return 'low';
	if (failure.reason === 'credentials' || failure.reason === 'crashed') return 'critical';
	return failure.class === 'transient' && !stopsAll ? 'medium' : 'high';
}

/** The first rule that matches decides. */
export function severityOf(
	report: Omit<ErrorReport, 'severity'>,
	failure: Failure,
	stopsAll: boolean,
	rules: readonly SeverityRule[],
): Severity {
	const has = (text: string | null, part: string) => (text ?? '').toLowerCase().includes(part);
	const rule = rules.find(
		(each) =>
			(has(report.workflowName, each.workflow) ||
				report.workflowId?.toLowerCase() === each.workflow) &&
			has(report.node, each.node) &&
			has(`${report.status ?? ''} ${report.message}`, each.message) &&
			(each.class === 'any' || each.class === report.class),
	);
	return rule?.severity ?? usualSeverity(failure, stopsAll);
}
