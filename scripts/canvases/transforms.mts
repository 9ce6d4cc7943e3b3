import { buildCondition, type CanvasBuilder } from './builder.mts';

// Steps that make no call. Each keeps the fields from which a later call builds its request.

const FIELDS = ['id', 'line', 'lines', 'skip', 'rank'];
const copyFields = (from: string) =>
	`{ ${FIELDS.map((field) => `${field}: ${from}.${field}`).join(', ')} }`;

export const REQUEST_BODY = copyFields('$json');

function addCode(canvas: CanvasBuilder, jsCode: string, mode = 'runOnceForAllItems'): void {
	canvas.append(canvas.addStockNode('Code', 'code@2', { mode, jsCode }));
}

const BY_RANK = 'sort((a, b) => a.json.rank - b.json.rank)';

/** Sends each item down one of two branches, and joins them again. */
function addBranches(canvas: CanvasBuilder, router: string): void {
	canvas.append(router);
	const branches = [0, 1].map((output) => {
		const node = canvas.addStockNode('Branch', 'noOp');
		canvas.connect(`${router}:${output}`, node);
		return node;
	});
	canvas.ends = branches;
	if (canvas.random.nextBoolean()) return;
	const merge = canvas.addStockNode('Merge', 'merge@3.2', { mode: 'append' });
	for (const [input, branch] of branches.entries()) canvas.connect(branch, `${merge}:${input}`);
	canvas.ends = [merge];
}

export const TRANSFORMS: Record<string, (canvas: CanvasBuilder) => void> = {
	editFields(canvas) {
		const includeOtherFields = canvas.random.nextBoolean();
		canvas.append(
			canvas.addStockNode('Edit Fields', 'set@3.4', {
				mode: 'raw',
				jsonOutput: `={{ ${REQUEST_BODY} }}`,
				includeOtherFields,
			}),
		);
	},
	branchWithIf: (canvas) =>
		addBranches(
			canvas,
			canvas.addStockNode('If', 'if@2.2', buildCondition('$json.rank % 2 === 0')),
		),
	branchWithSwitch: (canvas) =>
		addBranches(
			canvas,
			canvas.addStockNode('Switch', 'switch@3.2', {
				mode: 'expression',
				numberOutputs: 2,
				output: '={{ ($json.rank ?? 0) % 2 }}',
			}),
		),
	sort(canvas) {
		canvas.append(
			canvas.addStockNode('Sort', 'sort', {
				type: 'code',
				code: 'return a.json.rank - b.json.rank;',
			}),
		);
	},
	mapEachItem: (canvas) =>
		addCode(canvas, `return { json: ${REQUEST_BODY} };`, 'runOnceForEachItem'),
	mapAllItems: (canvas) =>
		addCode(canvas, `return $input.all().map((item) => ({ json: ${copyFields('item.json')} }));`),
	sortItems: (canvas) => addCode(canvas, `return $input.all().${BY_RANK};`),
	sortCopies(canvas) {
		addCode(canvas, `return $input.all().${BY_RANK}.map((item) => ({ json: { ...item.json } }));`);
		canvas.isPaired = false;
	},
	sortRebuiltItems(canvas) {
		addCode(
			canvas,
			`return $input.all().${BY_RANK}.map((item) => ({ json: ${copyFields('item.json')} }));`,
		);
		canvas.isPaired = false;
		canvas.wiringFaults.push('Code loses the pairing');
	},
};

/** Steps that drop the orders with `skip`. */
export const FILTERS: Record<string, (canvas: CanvasBuilder) => void> = {
	filter: (canvas) =>
		void canvas.append(canvas.addStockNode('Filter', 'filter@2.2', buildCondition('!$json.skip'))),
	filterWithIf(canvas) {
		const router = canvas.append(
			canvas.addStockNode('If', 'if@2.2', buildCondition('!!$json.skip')),
		);
		if (canvas.random.nextBoolean()) canvas.connect(router, canvas.addStockNode('Skipped', 'noOp'));
		canvas.ends = [`${router}:1`];
	},
	filterCopies(canvas) {
		addCode(
			canvas,
			'return $input.all().filter((item) => !item.json.skip).map((item) => ({ json: item.json }));',
		);
		canvas.isPaired = false;
	},
};
