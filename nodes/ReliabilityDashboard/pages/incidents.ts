import { readNumber } from '../../../lib/policy/input.ts';
import { Problem } from '../../../lib/policy/problem.ts';
import { span } from '../../../lib/policy/wording.ts';
import { listIncidents, muteIncident } from '../../../lib/store/incidents.ts';
import { watchdogState } from '../monitors.ts';
import { pageOf, type Action, type Page, type Visit } from '../visit.ts';

const MUTE_SECONDS = [3600, 8 * 3600, 86_400, 7 * 86_400];

export async function alertsPage({ db, query }: Visit): Promise<Page> {
	const [paging, closed, watchdog] = await Promise.all([
		pageOf(query, (page) => listIncidents(db, page)),
		listIncidents(db, { limit: 10, closed: true }),
		watchdogState(db),
	]);
	const mutes = MUTE_SECONDS.map((seconds) => ({ seconds, label: span(seconds) }));
	const data = { ...paging, closed, watchdog, mutes };
	return { view: 'alerts', title: 'Alerts', section: 'alerts', data };
}

export const mute: Action = async ({ db, user }, form) => {
	const id = form.id('id', 'Alert');
	const seconds = readNumber(form.get('seconds'), 'Mute for', { max: MUTE_SECONDS.at(-1) });
	if (!(await muteIncident(db, id, seconds, user))) {
		throw new Problem(`Alert ${id} is over`, 'It sends no more reminders');
	}
	return { outcome: seconds ? `Muted alert ${id} for ${span(seconds)}.` : `Unmuted alert ${id}.` };
};
