import { connect } from '../../lib/n8n/connect.ts';
import { readSettings } from '../../nodes/WatchdogTrigger/settings.ts';
import { Watchdog } from '../../nodes/WatchdogTrigger/watchdog.ts';
import { node } from './engine.mjs';
import { triggerContext } from './trigger.mjs';

/**
 * A Watchdog Trigger whose rounds a test makes by hand. `outcome` is the status with which its
 * executions end, and `executions` holds the alerts of each.
 */
export async function watchdog(store, parameters = {}, options = {}) {
	const start = node('Start', 'watchdogTrigger', parameters);
	const canvas = { nodes: [], start, credentials: store.credentials, ...options };
	const self = { outcome: 'success', executions: [] };
	const emit = ([items], _response, done) => {
		self.executions.push(items.map(({ json }) => json));
		if (self.outcome !== 'never') done.resolve({ status: self.outcome });
	};
	const context = triggerContext(canvas, false, emit);
	const dog = new Watchdog(context, await connect(context), readSettings(context));
	/** Returns the alerts of one round. */
	self.round = async () => {
		const before = self.executions.length;
		await dog.round();
		if (self.outcome !== 'never') await dog.finish();
		return self.executions.slice(before).flat();
	};
	self.subjects = async () => (await self.round()).map(({ subject }) => subject);
	return self;
}

/** An Error Trigger's item. */
export const triggerItem = (id, error = { message: `Order ${id} is broken` }, execution = {}) => ({
	execution: {
		id: String(id),
		url: `https://n8n.example.com/workflow/w1/executions/${id}`,
		error,
		lastNodeExecuted: 'Charge',
		mode: 'webhook',
		...execution,
	},
	workflow: { id: 'w1', name: 'Payments' },
});

export const PLANTED = [
	'sk_live_FAKEFAKE1234',
	'FAKEbearer1234',
	'FAKEquery1234',
	'4242 4242 4242 4242',
];

/** A message with every planted secret, markup and mentions. */
export const HOSTILE = `Refused ${PLANTED[0]} with Bearer ${PLANTED[1]} at https://api.example.com/pay?key=${PLANTED[2]} for ${PLANTED[3]} <!channel> @everyone <script>alert(1)</script> [pay](https://example.com)`;

export const leaksIn = (value) =>
	PLANTED.filter((secret) => JSON.stringify(value).includes(secret));
