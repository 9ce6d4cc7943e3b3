import { TriggerContext } from 'n8n-core';
import { prepare } from './engine.mjs';

/** n8n's context for the trigger `start` of a canvas. `emit` hears what the trigger sends. */
export function triggerContext(options, manual, emit) {
	const { workflow, additionalData } = prepare(options);
	const [mode, activation] = manual ? ['manual', 'manual'] : ['trigger', 'activate'];
	const start = workflow.getNode(options.start.name);
	return new TriggerContext(workflow, start, additionalData, mode, activation, emit);
}
