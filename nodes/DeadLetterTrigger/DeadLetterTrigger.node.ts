import {
	NodeConnectionTypes,
	type IExecuteFunctions,
	type INodeType,
	type INodeTypeDescription,
	type ITriggerFunctions,
	type ITriggerResponse,
} from 'n8n-workflow';
import { isReplayRef } from '../../lib/core/idempotency/item-refs.ts';
import { connect, credentialTest, postgresCredential } from '../../lib/n8n/connect.ts';
import { toNodeError } from '../../lib/n8n/errors.ts';
import { executeControlRun } from '../../lib/n8n/execution/retry-guard.ts';
import { stopOnError } from '../../lib/n8n/internals/control-runs.ts';
import { listSearch } from '../../lib/n8n/name-field.ts';
import { poll } from '../../lib/n8n/poll.ts';
import type { Problem } from '../../lib/policy/problem.ts';
import { takeEditorBatch } from './editor-replay.ts';
import { startReplay } from './replay-start.ts';
import { Replayer } from './replayer.ts';
import { readSettings, settingFields } from './settings.ts';

export class DeadLetterTrigger implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Dead Letter Trigger',
		name: 'deadLetterTrigger',
		icon: { light: 'file:deadLetterTrigger.svg', dark: 'file:deadLetterTrigger.dark.svg' },
		group: ['trigger'],
		version: 1,
		subtitle: '={{ $parameter.queue }}',
		description: 'Send failed items through the workflow again when they are due',
		eventTriggerDescription:
			'Waiting for a letter that is due. Ask for one with Dead Letter Queue: Replay.',
		activationMessage: 'Letters in this queue are now replayed when they are due.',
		defaults: { name: 'Dead Letter Trigger' },
		inputs: [],
		outputs: [NodeConnectionTypes.Main],
		credentials: [postgresCredential],
		properties: [
			{
				displayName:
					'Wire this to the same Claim as the first delivery, so that Confirm resolves each letter',
				name: 'wiringNotice',
				type: 'notice',
				default: '',
			},
			...settingFields,
		],
	};

	methods = { credentialTest, listSearch };

	async trigger(this: ITriggerFunctions): Promise<ITriggerResponse> {
		try {
			const db = await connect(this);
			const replayer = new Replayer(this, db, readSettings(this));
			// A wrong password should stop the publishing. A database that is down is waited for.
			await db.query('SELECT').catch((fault: Problem) => {
				if (!fault.temporary) throw fault;
			});
			return { closeFunction: poll(this, () => replayer.round()) };
		} catch (fault) {
			throw toNodeError(this.getNode(), fault);
		}
	}

	/** Runs at the start of each replay. In the editor, n8n calls it in place of `trigger`. */
	async execute(this: IExecuteFunctions) {
		if (executeControlRun(this)) return null;
		try {
			const items = this.getInputData();
			const hasLetters = isReplayRef(items[0]?.json.deadLetter);
			if (hasLetters || this.getMode() !== 'manual')
				return startReplay(this, hasLetters ? items : []);
			return startReplay(
				this,
				await takeEditorBatch(this, await connect(this), readSettings(this)),
			);
		} catch (fault) {
			// Under "Continue", the engine would send the trigger's empty input on.
			stopOnError(this);
			throw toNodeError(this.getNode(), fault);
		}
	}
}
