import { TIMEOUT, file, orderCanvas, vendor } from './canvas.mjs';
import { node, run } from './engine.mjs';

/** The items behind each dump in test/fixtures. A released dump never changes, so neither do these. */
export const SAMPLE = {
	charged: { json: { id: 'charged', amount: 1 } },
	declined: {
		json: { id: 'declined', 'na\0me': '\ud800 Zoë', lines: [{ n: 1.5 }] },
		binary: file('receipt'),
	},
	timedOut: { json: { id: 'timed-out', amount: 3 } },
};

export function writeSample(credentials) {
	const charge = vendor({ declined: [422], 'timed-out': [TIMEOUT] });
	const canvas = orderCanvas(charge, { claim: { options: { retentionDays: 36_500 } } });
	return run({ ...canvas, items: Object.values(SAMPLE), credentials, executionId: '1' });
}

/** What the nodes that came with the later tables store. */
export function writeWatchingSample(credentials) {
	const nodes = [
		node('Throttle', 'throttle', { limiter: 'crm-api' }),
		node('Beat', 'heartbeat', { job: 'nightly-sync' }),
		node('Log', 'structuredLog', {
			event: 'invoice.saved',
			destination: 'postgres',
			retentionDays: 36_500,
		}),
		node('Report', 'errorReport'),
	];
	return run({ nodes, input: [{ id: 4471 }], credentials, executionId: '2' });
}
