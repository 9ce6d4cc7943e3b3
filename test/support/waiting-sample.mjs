import { claimNode, confirmNode, orderCanvas, orders } from './canvas.mjs';
import { node, stockStep } from './engine.mjs';

const rateLimited = { status: 429, headers: { 'retry-after': '120' } };

async function waitForTwoMinutes(items, context) {
	await context.putExecutionToWait(new Date(Date.now() + 120_000));
	return [items];
}

/** The canvases behind test/fixtures/waiting-*.json, with the vendor's replies before the stored wait. */
export const WAITING_SAMPLES = {
	'Backoff Wait': {
		replies: { 'ord-1': [rateLimited], 'ord-2': [rateLimited] },
		createCanvas: (charge) => ({ ...orderCanvas(charge), input: orders(3) }),
	},
	Wait: {
		replies: {},
		createCanvas: (charge) => ({
			nodes: [
				claimNode(),
				stockStep('Wait', 'wait', waitForTwoMinutes),
				charge.node,
				confirmNode(),
				node('Write', 'deadLetterWrite'),
			],
			wires: [
				'Start > Claim',
				'Claim > Wait',
				'Wait > Charge',
				'Charge > Confirm',
				'Charge:1 > Write',
			],
			input: orders(3),
		}),
	},
};
