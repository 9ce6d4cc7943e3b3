import type { ServerResponse } from 'node:http';
import { exportLetters } from './export.ts';
import { forgetWatchdog, health, metrics } from './monitors.ts';
import { actionsPage } from './pages/actions.ts';
import { actOnFilter, confirmPage, progressPage } from './pages/bulk.ts';
import { circuitsPage, setCircuit } from './pages/circuits.ts';
import { errorPage, errorsPage } from './pages/errors.ts';
import { alertsPage, mute } from './pages/incidents.ts';
import { jobsPage, pauseJob, resumeJob } from './pages/jobs.ts';
import { keysPage } from './pages/keys.ts';
import { actOnLetter, editLetter, letterPage } from './pages/letter.ts';
import { lettersPage } from './pages/letters.ts';
import { limitersPage } from './pages/limiters.ts';
import { logPage } from './pages/log.ts';
import { overviewPage } from './pages/overview.ts';
import type { Action, Page, Visit } from './visit.ts';

/** By the `page` of an address. Alerts that were sent long ago still link to these names. */
export const PAGES = new Map<string, (visit: Visit) => Promise<Page>>([
	['overview', overviewPage],
	['letters', lettersPage],
	['letter', letterPage],
	['confirm', confirmPage],
	['progress', progressPage],
	['keys', keysPage],
	['circuits', circuitsPage],
	['limiters', limitersPage],
	['jobs', jobsPage],
	['errors', errorsPage],
	['error', errorPage],
	['alerts', alertsPage],
	['log', logPage],
	['actions', actionsPage],
]);

/** Addresses that answer with something other than HTML. */
export const FEEDS = new Map<string, (visit: Visit, response: ServerResponse) => Promise<void>>([
	['export', exportLetters],
	['health', health],
	['metrics', metrics],
]);

/** By the `action` of a form. */
export const ACTIONS = new Map<string, Action>([
	['replay', actOnLetter('replay')],
	['clear', actOnLetter('clear')],
	['clearAndReplay', actOnLetter('clearAndReplay')],
	['resolve', actOnLetter('resolve')],
	['discard', actOnLetter('discard')],
	['edit', editLetter({ replay: false })],
	['editAndReplay', editLetter({ replay: true })],
	['bulk', actOnFilter],
	['reset', setCircuit('closed')],
	['forceOpen', setCircuit('forced_open')],
	['pause', pauseJob],
	['resume', resumeJob],
	['mute', mute],
	['forgetWatchdog', forgetWatchdog],
]);
