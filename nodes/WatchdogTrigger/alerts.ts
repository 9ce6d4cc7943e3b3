import { alertOf, type Alert, type AlertEvent } from '../../lib/policy/alert.ts';
import { stableId } from '../../lib/policy/identifier.ts';
import { describeFinding, type Finding } from '../../lib/policy/incident.ts';
import { span } from '../../lib/policy/wording.ts';

export type Occasion = Finding & {
	id: number;
	openedAt: Date;
	closedAt: Date | null;
	/** How many notices of it were delivered before. */
	notices: number;
	now: Date;
	dashboardUrl?: string | null;
};

function eventOf({ kind, notices, closedAt }: Occasion): AlertEvent {
	if (kind === 'digest') return 'digest';
	if (notices === 0) return 'alert';
	return closedAt ? 'recovery' : 'reminder';
}

/** The next notice of an incident. */
export function alertOn(occasion: Occasion, environment: string, event = eventOf(occasion)): Alert {
	const { id, kind, subject, problem, notices, openedAt, closedAt, now, dashboardUrl } = occasion;
	const { recovery, ...described } = describeFinding(occasion);
	const lasted = span(((closedAt ?? now).getTime() - openedAt.getTime()) / 1000);
	const incidentId = stableId('incident', kind, subject, id, openedAt);
	return alertOf({
		...described,
		...(event === 'reminder' && { lines: [`Open for ${lasted}.`] }),
		...(event === 'recovery' && {
			title: recovery,
			message: `It lasted ${lasted}. The alert was: ${described.title}.`,
		}),
		event,
		kind,
		problem,
		name: kind === 'errors' ? undefined : subject,
		incidentId,
		alertId: stableId(incidentId, event, notices),
		environment,
		time: event === 'alert' ? openedAt : (closedAt ?? now),
		dashboardUrl,
	});
}

/** For the editor: an incident that is open now, or else a made-up one. */
export function sampleAlert(open: Omit<Occasion, 'now'> | undefined, environment: string): Alert {
	const now = new Date();
	if (open) return alertOn({ ...open, now } as Occasion, environment, 'test');
	return alertOf({
		event: 'test',
		kind: 'test',
		problem: 'none',
		incidentId: stableId('test'),
		alertId: stableId('test', now),
		severity: 'low',
		title: 'The watchdog can reach its database',
		message:
			'No incident is open. Publish this workflow to get real alerts, which have the same fields.',
		environment,
		time: now,
	});
}
