import {
	NodeConnectionTypes,
	type INodeType,
	type INodeTypeDescription,
	type ITriggerFunctions,
	type ITriggerResponse,
} from 'n8n-workflow';
import { connect, credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { toNodeError } from '../../lib/n8n/errors.ts';
import { poll } from '../../lib/n8n/poll.ts';
import { listIncidents } from '../../lib/store/incidents.ts';
import { sampleAlert } from './alerts.ts';
import { readSettings, watchdogFields } from './settings.ts';
import { Watchdog } from './watchdog.ts';

export class WatchdogTrigger implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Watchdog Trigger',
		name: 'watchdogTrigger',
		icon: { light: 'file:watchdogTrigger.svg', dark: 'file:watchdogTrigger.dark.svg' },
		group: ['trigger'],
		version: 1,
		subtitle:
			'={{ $parameter.options.watch ? $parameter.options.watch.join(", ") : "everything" }}',
		description:
			'Start the workflow when a job, circuit or queue needs attention, and when it recovers',
		activationMessage: 'Alerts now start this workflow.',
		defaults: { name: 'Watchdog Trigger' },
		inputs: [],
		outputs: [NodeConnectionTypes.Main],
		credentials: [postgresCredential],
		properties: watchdogFields,
	};

	methods = { credentialTest };

	async trigger(this: ITriggerFunctions): Promise<ITriggerResponse> {
		const fail = (fault: unknown): never => {
			throw toNodeError(this.getNode(), fault);
		};
		try {
			const settings = readSettings(this);
			const db = await connect(this);
			if (this.getMode() === 'manual') {
				// The editor gets a sample, so that it takes no alert away from a published watchdog.
				const manualTriggerFunction = async () => {
					const [open] = await listIncidents(db, { limit: 1 }).catch(fail);
					this.emit([[{ json: sampleAlert(open, settings.environment) }]]);
				};
				return { manualTriggerFunction };
			}
			const watchdog = new Watchdog(this, db, settings);
			const stop = poll(this, () => watchdog.round());
			return { closeFunction: () => stop().then(() => watchdog.finish()) };
		} catch (fault) {
			return fail(fault);
		}
	}
}
