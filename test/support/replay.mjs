import { node, run } from './engine.mjs';
import { triggerContext } from './trigger.mjs';
import { Replayer } from '../../nodes/DeadLetterTrigger/replayer.ts';
import { readSettings } from '../../nodes/DeadLetterTrigger/settings.ts';
import { connect } from '../../lib/n8n/connect.ts';

/**
 * Polls once with a Dead Letter Trigger as the `Start` of a canvas. Returns the execution once its letters
 * are settled or handed back, or nothing if no letter was due.
 */
export async function replayOnce({ credentials }, queue, { triggerOptions, ...canvas }) {
	const start = node('Start', 'deadLetterTrigger', { queue, options: triggerOptions ?? {} });
	const options = { ...canvas, start, credentials };
	let execution;
	const emit = ([items], _response, done) => {
		execution = run({ ...options, items });
		execution.then(({ result }) => done.resolve(result), done.reject);
	};
	const context = triggerContext(options, false, emit);
	const replayer = new Replayer(context, await connect(context), readSettings(context));
	const { ended } = await replayer.send('due');
	await ended;
	return await execution;
}
