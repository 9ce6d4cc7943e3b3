import { Random } from '../runtime/random.mts';
import { connectionsOf, type Workflow } from '../runtime/workflow.mts';
import { CanvasBuilder, type Environment, type ExpectedCall, type Order } from './builder.mts';
import { addCall } from './calls.mts';
import { FILTERS, TRANSFORMS } from './transforms.mts';

export interface Canvas {
	number: number;
	/** Its scope, queue and webhook path. */
	scope: string;
	workflow: Workflow;
	calls: ExpectedCall[];
	wiringFaults: string[];
	/** The batches to deliver, in order. Those in one inner list are sent at the same time. */
	deliveries: Order[][][];
	/** With `rejections`, the vendor answers only 429 or 503, and only to a request's first attempts. */
	vendorFaults: 'rejections' | 'any';
	/** Whether every order must end up done with no person. */
	mustRecover: boolean;
}

function addTransforms(canvas: CanvasBuilder): void {
	const { random } = canvas;
	if (canvas.isAggregated) return;
	while (random.nextBoolean(0.4)) random.pickOne(Object.values(TRANSFORMS))(canvas);
	if (canvas.isFiltered || !random.nextBoolean(0.2)) return;
	random.pickOne(Object.values(FILTERS))(canvas);
	canvas.isFiltered = true;
}

const addConfirm = (canvas: CanvasBuilder) =>
	canvas.append(canvas.addPackageNode('Confirm', 'idempotencyKey', { operation: 'confirm' }));

/** Builds `addBody` inside a Loop Over Items node, and continues from its Done output. */
function addLoop(canvas: CanvasBuilder, addBody: () => void): void {
	// A loop takes only its first input as the list to work through.
	if (canvas.nodes.length > 4)
		canvas.append(canvas.addPackageNode('Collect', 'throttle', { operation: 'collect' }));
	const loop = canvas.append(
		canvas.addStockNode('Loop', 'splitInBatches@3', { batchSize: canvas.random.nextInteger(1, 2) }),
	);
	canvas.ends = [`${loop}:1`];
	canvas.loop = loop;
	addBody();
	canvas.loop = undefined;
	canvas.append(loop);
}

/** Builds a call on a branch of its own, which ends there or in its own Confirm. */
function addSideBranch(canvas: CanvasBuilder): void {
	const { ends } = canvas;
	canvas.isSideBranch = true;
	addCall(canvas);
	if (canvas.random.nextBoolean()) addConfirm(canvas);
	Object.assign(canvas, { ends, isSideBranch: false });
}

function addSplitOut(canvas: CanvasBuilder): void {
	const parameters = {
		fieldToSplitOut: 'lines',
		include: 'allOtherFields',
		options: { destinationFieldName: 'part' },
	};
	canvas.append(canvas.addStockNode('Split Out', 'splitOut', parameters));
	canvas.append(
		canvas.addStockNode('Line', 'set@3.4', {
			mode: 'raw',
			jsonOutput: '={{ { line: $json.part.line } }}',
			includeOtherFields: true,
		}),
	);
	canvas.isPerLine = true;
}

/** Joins each result with a claimed item by position, which goes wrong when a call fails. */
function addMergeByPosition(canvas: CanvasBuilder): void {
	const merge = canvas.addStockNode('Merge', 'merge@3.2', {
		mode: 'combine',
		combineBy: 'combineByPosition',
	});
	canvas.connect(canvas.ends, `${merge}:0`);
	canvas.connect('Claim', `${merge}:1`);
	canvas.ends = [merge];
	canvas.manualCauses.push('Merge by position');
}

function addWork(canvas: CanvasBuilder): void {
	const { random } = canvas;
	const callCount = random.pickOne([1, 1, 1, 2, 2, 3]);
	for (let position = 1; position <= callCount; position++) {
		const isLast = position === callCount;
		if (!canvas.isPerLine && position === 1 && random.nextBoolean(0.2)) addSplitOut(canvas);
		addTransforms(canvas);
		if (!isLast && random.nextBoolean(0.35)) {
			addSideBranch(canvas);
		} else if (isLast && random.nextBoolean(0.12)) {
			canvas.append(
				canvas.addStockNode('Aggregate', 'aggregate', { aggregate: 'aggregateAllItemData' }),
			);
			canvas.isAggregated = true;
			addCall(canvas);
		} else if (!canvas.loop && random.nextBoolean(0.2)) {
			const confirmsInside = isLast && random.nextBoolean();
			addLoop(canvas, () => {
				addCall(canvas);
				if (confirmsInside) addConfirm(canvas);
			});
			if (confirmsInside) return;
		} else {
			addCall(canvas);
		}
	}
	if (!canvas.isAggregated && random.nextBoolean(0.3))
		random.pickOne(Object.values(TRANSFORMS))(canvas);
	if (!canvas.loop && !canvas.isPerLine && !canvas.isAggregated && random.nextBoolean(0.08))
		addMergeByPosition(canvas);
	addConfirm(canvas);
}

function addClaimAndWork(canvas: CanvasBuilder): void {
	const { scope, isSafeToRepeat } = canvas;
	canvas.ends.push(canvas.addPackageNode('Replay', 'deadLetterTrigger', { queue: scope }));
	canvas.append(
		canvas.addPackageNode('Claim', 'idempotencyKey', {
			operation: 'claim',
			scope,
			keyFields: 'id',
			safeToRepeat: isSafeToRepeat,
		}),
	);
	addWork(canvas);
}

function generateDeliveries(random: Random, scope: string): Order[][][] {
	const orders = Array.from({ length: random.pickOne([1, 2, 3, 3, 4, 5]) }, (_, index) => ({
		id: `${scope}/${index + 1}`,
		skip: random.nextBoolean(0.25),
		rank: random.nextInteger(0, 99),
		lines: Array.from({ length: random.nextInteger(1, 3) }, (_, line) => ({ line: line + 1 })),
	}));
	const pickSome = () => [random.pickOne(orders), ...orders.filter(() => random.nextBoolean())];
	const first = random.nextBoolean(0.25) ? [orders, pickSome()] : [orders];
	return [
		...(random.nextBoolean(0.2) ? [[pickSome()]] : []),
		first,
		...(random.nextBoolean(0.6) ? [[pickSome()]] : []),
	];
}

/** The canvas with this number, which depends only on the seed. */
export function generateCanvas(seed: number, number: number, environment: Environment): Canvas {
	const random = new Random(seed, `canvas ${number}`);
	const scope = `canvas-${number}`;
	const canvas = new CanvasBuilder(random, environment, scope);
	canvas.isSafeToRepeat = random.nextBoolean(0.25);
	const webhook = {
		httpMethod: 'POST',
		path: scope,
		responseMode: 'lastNode',
		responseData: 'noData',
	};
	canvas.append(canvas.addStockNode('Webhook', 'webhook@2.1', webhook));
	canvas.append(
		canvas.addStockNode('Split Orders', 'splitOut', { fieldToSplitOut: 'body.orders' }),
	);
	if (random.nextBoolean(0.12)) addLoop(canvas, () => addClaimAndWork(canvas));
	else addClaimAndWork(canvas);

	const { nodes, wires, calls, wiringFaults, manualCauses, isPerLine, isPaired } = canvas;
	const vendorFaults = random.nextBoolean(0.4) ? 'rejections' : 'any';
	const isSingleCall = calls.length === 1 && !isPerLine && isPaired;
	return {
		number,
		scope,
		workflow: {
			name: scope,
			nodes,
			connections: connectionsOf(wires),
			settings: { executionOrder: random.nextBoolean(0.9) ? 'v1' : 'v0' },
		},
		calls,
		wiringFaults,
		deliveries: generateDeliveries(random, scope),
		vendorFaults,
		mustRecover:
			vendorFaults === 'rejections' &&
			isSingleCall &&
			wiringFaults.length + manualCauses.length === 0,
	};
}
