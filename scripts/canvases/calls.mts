import type { INodeParameters } from 'n8n-workflow';
import { buildCondition, type CanvasBuilder } from './builder.mts';
import { REQUEST_BODY } from './transforms.mts';

export const SUB_WORKFLOW_PATHS = ['/sub-first', '/sub-second'];
export const ALERT_PATH = '/alert';

export function buildRequest(url: string, body = REQUEST_BODY): INodeParameters {
	return { method: 'POST', url, sendBody: true, specifyBody: 'json', jsonBody: `={{ ${body} }}` };
}

function expectCall(canvas: CanvasBuilder, path: string): void {
	canvas.calls.push({ path, isPerLine: canvas.isPerLine, followsFilter: canvas.isFiltered });
}

function buildCallParameters(canvas: CanvasBuilder, path: string): INodeParameters {
	const { random, environment, isAggregated, isPaired } = canvas;
	const url = environment.vendorUrl + path;
	if (isAggregated)
		return buildRequest(
			url,
			`{ items: $json.data.map((item) => ({ id: item.id, line: item.line })) }`,
		);
	// A node before Claim is not run again by a replay.
	const readsEarlierNode = isPaired && random.nextBoolean(0.4);
	const body = readsEarlierNode
		? `{ ...${REQUEST_BODY}, id: $json.id && $('Split Orders').item.json.id }`
		: REQUEST_BODY;
	const sendsKey = canvas.isSafeToRepeat && isPaired && random.nextBoolean(0.8);
	const value = "={{ $('Claim').item.json.idempotency.key }}-{{ $json.line }}-{{ !!$json.id }}";
	return {
		...buildRequest(url, body),
		...(sendsKey && {
			sendHeaders: true,
			headerParameters: { parameters: [{ name: 'Idempotency-Key', value }] },
		}),
	};
}

const addWrite = (canvas: CanvasBuilder, source: string) => {
	const write = canvas.addPackageNode('Write', 'deadLetterWrite');
	canvas.connect(source, write);
	return write;
};

function addBackoff(
	canvas: CanvasBuilder,
	source: string,
	retryTarget: string | undefined,
): string {
	const backoff = canvas.addPackageNode('Backoff', 'backoffWait', {
		maxRetries: canvas.random.nextInteger(1, 2),
		firstDelaySeconds: 0,
	});
	canvas.connect(source, backoff);
	if (retryTarget) canvas.connect(backoff, retryTarget);
	return addWrite(canvas, `${backoff}:1`);
}

/** Ways to handle the failures on output `failures`. `head` is where a retry starts. */
const HANDLERS: Record<string, (canvas: CanvasBuilder, failures: string, head: string) => void> = {
	unconnected() {},
	write: (canvas, failures) => void addWrite(canvas, failures),
	backoff: (canvas, failures, head) => void addBackoff(canvas, failures, head),
	writeAndBackoff(canvas, failures, head) {
		addWrite(canvas, failures);
		addBackoff(canvas, failures, head);
	},
	writeThenBackoff: (canvas, failures, head) =>
		void addBackoff(canvas, addWrite(canvas, failures), head),
	alertThenWrite(canvas, failures) {
		const alert = canvas.addStockNode(
			'Alert',
			'httpRequest@4.2',
			buildRequest(canvas.environment.vendorUrl + ALERT_PATH, '{}'),
		);
		canvas.connect(failures, alert);
		addWrite(canvas, alert);
	},
	release: (canvas, failures) =>
		canvas.connect(
			failures,
			canvas.addPackageNode('Release', 'idempotencyKey', { operation: 'release' }),
		),
	/** The failed items join the successful ones again, and so reach whatever comes next. */
	writeAndRejoin(canvas, failures) {
		const blank = canvas.addStockNode('Blank', 'set@3.4', {
			mode: 'raw',
			jsonOutput: '{ "data": [] }',
		});
		canvas.connect(addWrite(canvas, failures), blank);
		const merge = canvas.addStockNode('Merge', 'merge@3.2', { mode: 'append' });
		canvas.connect(canvas.ends, `${merge}:0`);
		canvas.connect(blank, `${merge}:1`);
		canvas.ends = [merge];
	},
	miswiredRetry(canvas, failures) {
		const addConfirm = () =>
			canvas.addPackageNode('Confirm', 'idempotencyKey', { operation: 'confirm' });
		const getTarget = canvas.random.pickOne([() => undefined, () => 'Claim', addConfirm]);
		addBackoff(canvas, failures, getTarget());
		canvas.wiringFaults.push('Retry does not lead to the call');
	},
};

const COMMON_HANDLERS = ['write', 'write', 'backoff', 'backoff', 'backoff'];

function addCallNode(
	canvas: CanvasBuilder,
	onError: 'stopWorkflow' | 'continueRegularOutput' | 'continueErrorOutput',
): string {
	const { random, environment } = canvas;
	const usesSubWorkflow = canvas.calls.some(({ path }) => SUB_WORKFLOW_PATHS.includes(path));
	if (!canvas.isAggregated && !usesSubWorkflow && random.nextBoolean(0.12)) {
		for (const path of SUB_WORKFLOW_PATHS) expectCall(canvas, path);
		const workflowId = { __rl: true, mode: 'id', value: environment.subWorkflowId };
		return canvas.addStockNode(
			'Sub-workflow',
			random.pickOne(['executeWorkflow@1.2', 'executeWorkflow@1.3']),
			{ workflowId, mode: random.pickOne(['once', 'each']) },
			{ onError },
		);
	}
	const path = `/call-${canvas.nodes.length}`;
	expectCall(canvas, path);
	const fault = random.nextBoolean(0.05)
		? random.pickOne(['Retry On Fail', 'Retry On Fail', 'Never Error', 'deactivated'])
		: undefined;
	// A deactivated node that does not lead to Confirm is one that the user has turned off.
	if (fault === 'deactivated' && canvas.isSideBranch) canvas.calls.pop();
	if (fault) canvas.wiringFaults.push(fault);
	const options = fault === 'Never Error' ? { response: { response: { neverError: true } } } : {};
	return canvas.addStockNode(
		'Call',
		'httpRequest@4.2',
		{ ...buildCallParameters(canvas, path), options },
		{
			onError,
			disabled: fault === 'deactivated',
			...(fault === 'Retry On Fail' && { retryOnFail: true, maxTries: 2, waitBetweenTries: 1 }),
		},
	);
}

/** Appends one call, with a random On Error mode and a random way to handle its failures. */
export function addCall(canvas: CanvasBuilder): void {
	const { random } = canvas;
	const onError = random.pickOne([
		'continueErrorOutput',
		'continueErrorOutput',
		'continueErrorOutput',
		'continueRegularOutput',
		'stopWorkflow',
	]);
	const checkParameters = {
		operation: 'check',
		circuit: canvas.scope,
		options: { failureThreshold: 100 },
	};
	const usesCircuit = onError !== 'stopWorkflow' && !canvas.isAggregated && random.nextBoolean(0.2);
	const check = usesCircuit
		? canvas.append(canvas.addPackageNode('Check', 'circuitBreaker', checkParameters))
		: undefined;
	const call = canvas.append(addCallNode(canvas, onError));

	let failures = onError === 'continueErrorOutput' ? `${call}:1` : undefined;
	if (check) {
		if (failures) canvas.ends.push(failures);
		failures = `${canvas.append(canvas.addPackageNode('Record', 'circuitBreaker', { operation: 'record' }))}:1`;
	} else if (onError === 'continueRegularOutput' && random.nextBoolean()) {
		failures = `${canvas.append(canvas.addStockNode('If', 'if@2.2', buildCondition('!$json.error')))}:1`;
	}
	if (failures) {
		HANDLERS[random.pickOne([...Object.keys(HANDLERS), ...COMMON_HANDLERS])]!(
			canvas,
			failures,
			check ?? call,
		);
		return;
	}
	// One error stops the whole batch, or a failed item goes on to the next call.
	canvas.manualCauses.push(onError);
	if (random.nextBoolean(0.1)) {
		addBackoff(canvas, call, call);
		canvas.wiringFaults.push('successes reach Backoff Wait');
	}
}
