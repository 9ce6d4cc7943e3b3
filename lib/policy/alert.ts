import escapeHtml from 'escape-html';
import type { ErrorReport } from './error-report.ts';
import type { IncidentKind } from './incident.ts';
import type { Severity } from './letter.ts';
import { redact } from './redact.ts';
import { utcTime } from './wording.ts';

export type AlertEvent = 'alert' | 'reminder' | 'recovery' | 'digest' | 'test';

/** What an alert is made from. Its texts may hold anything. */
export interface Notice {
	event: AlertEvent;
	kind: IncidentKind | 'error' | 'test';
	problem: string;
	/** Shared by all notices of one incident or error group. */
	incidentId: string;
	/** The same when one notice is sent again. */
	alertId: string;
	/** The job, circuit or queue. */
	name?: string;
	severity: Severity;
	title: string;
	message: string;
	lines?: string[];
	count?: number;
	source?: Partial<ErrorReport>;
	environment: string;
	time: Date;
	dashboardUrl?: string | null;
	page?: Record<string, string>;
}

const oneLine = (text: string) => text.replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, ' ').trim();

/**
 * Text that no chat service takes for a mention, a tag or a disguised link. Escapes would suit only one
 * service, so look-alikes and a zero-width space stand in.
 */
export function inert(text: string): string {
	return text
		.replaceAll('<', '‹')
		.replaceAll('>', '›')
		.replace(/(?<![a-z\d])@(?=[\w*])|@(?=everyone|here\b|channel\b)|\](?=\()/gi, '$&\u200b');
}

/** A web address without its login or query, or null. */
export function plainLink(address: unknown, query?: Record<string, string>): string | null {
	const url = typeof address === 'string' && address.length <= 1000 ? URL.parse(address) : null;
	if (!url || !['http:', 'https:'].includes(url.protocol)) return null;
	const search = new URLSearchParams(query).toString();
	return url.origin + url.pathname + (search && `?${search}`);
}

const PREFIX: Partial<Record<AlertEvent, string>> = { reminder: 'Reminder: ', test: 'Test: ' };

/** The item that Error Report and Watchdog Trigger put out. It always has every field. */
export function alertOf(notice: Notice) {
	const { event, severity, source = {}, count } = notice;
	const clean = (text: string | null | undefined, limit = 200) =>
		text ? oneLine(redact(text, limit)) : null;
	const field = (text: string | null | undefined) => (text ? inert(clean(text)!) : null);
	const label = event === 'recovery' ? 'Recovered' : severity.toUpperCase();
	const subject = `${event === 'digest' ? '' : `[${label}] `}${PREFIX[event] ?? ''}${clean(notice.title, 240)}`;
	const message = clean(notice.message, 800) ?? '';
	const lines = (notice.lines ?? []).map((line) => clean(line, 240) ?? '');
	const executionUrl = plainLink(source.executionUrl);
	const dashboardUrl = plainLink(notice.dashboardUrl, notice.page);
	const present = (pairs: Record<string, string | null | undefined>) =>
		Object.entries(pairs).filter((pair): pair is [string, string] => Boolean(pair[1]));
	const facts = present({
		Workflow: clean(source.workflowName),
		Node: clean(source.node),
		Class: source.class && `${source.class}${source.status ? ` (HTTP ${source.status})` : ''}`,
		Count: notice.kind === 'error' && count !== 1 ? count?.toLocaleString('en-US') : null,
		Environment: clean(notice.environment),
		Time: utcTime(notice.time),
	});
	const links = present({ Execution: executionUrl, Dashboard: dashboardUrl });
	const paragraph = (parts: string[]) => (parts.length > 0 ? `<p>${parts.join('<br>')}</p>` : '');

	return {
		subject: inert(subject),
		text: [
			...[subject, message, ...lines, ...facts.map((fact) => fact.join(': '))].map(inert),
			...links.map((link) => link.join(': ')),
		].join('\n'),
		html: [
			paragraph([`<strong>${escapeHtml(subject)}</strong>`, escapeHtml(message)]),
			paragraph(lines.map(escapeHtml)),
			paragraph(facts.map(([name, value]) => `<b>${name}:</b> ${escapeHtml(value)}`)),
			paragraph(links.map(([name, url]) => `<a href="${escapeHtml(url)}">${name}</a>`)),
		].join(''),
		event,
		kind: notice.kind,
		problem: notice.problem,
		name: field(notice.name),
		severity,
		message: inert(message),
		class: source.class ?? null,
		status: source.status ?? null,
		count: count ?? null,
		workflowId: field(source.workflowId),
		workflowName: field(source.workflowName),
		node: field(source.node),
		executionId: field(source.executionId),
		executionUrl,
		dashboardUrl,
		environment: field(notice.environment),
		time: notice.time.toISOString(),
		incidentId: notice.incidentId,
		alertId: notice.alertId,
	};
}

export type Alert = ReturnType<typeof alertOf>;
