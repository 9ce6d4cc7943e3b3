import { looksFailed } from '../../policy/failure-shape.ts';
import { getClaimRef } from '../idempotency/item-refs.ts';
import { readsWholeInput, listExpressions } from './expressions.ts';
import type { NodeFacts } from './node-facts.ts';
import { isEmptyItem, type Link, type PairedItem, type RunItem, type Step } from './run-data.ts';
import { leadsToEffect } from './work-paths.ts';
import type { WorkflowGraph } from './workflow-graph.ts';
import { continuesOnError, isBuiltInNode, type WorkflowNode } from './workflow-json.ts';

// n8n pairs items by position when a node does not pair them itself, and pairs a single output with the
// first input. Both are guesses, so they count only for nodes that are known to work that way.

export interface PairingInput<Item extends RunItem> {
	graph: WorkflowGraph;
	/** Undefined where the workflow is not available, as in an error workflow. */
	node: WorkflowNode | undefined;
	isPinned: boolean;
	outputs: Array<Step<Item>>;
	inputs: Array<Step<Item>>;
	resolvePair(pair: PairedItem): Step<Item> | undefined;
	getParents(step: Step<Item>): Array<Step<Item>>;
}

/** For each output, the steps that it was made from. An empty list means that this is not known. */
type Parents<Item extends RunItem> = Array<Array<Step<Item>>>;

const getKey = ({ item }: Step) => getClaimRef(item)?.key;

function getDeclaredParents<Item extends RunItem>(run: PairingInput<Item>): Parents<Item> {
	const resolved = new Map<PairedItem[], Array<Step<Item>>>();
	return run.outputs.map(({ item: { pairedItem } }) => {
		if (Array.isArray(pairedItem)) {
			return resolved.getOrInsertComputed(pairedItem, (pairs) => [
				...new Set(pairs.flatMap((pair) => run.resolvePair(toPair(pair)) ?? [])),
			]);
		}
		const parent = pairedItem === undefined ? undefined : run.resolvePair(toPair(pairedItem));
		return parent ? [parent] : [];
	});
}

const toPair = (pair: PairedItem | number) => (typeof pair === 'number' ? { item: pair } : pair);

/** Whether the pairing is one that n8n or Execute Sub-workflow would have filled in. */
function isDefaultPairing<Item extends RunItem>(
	{ inputs, outputs }: PairingInput<Item>,
	declared: Parents<Item>,
) {
	const hasDefaultCount = outputs.length === inputs.length || outputs.length === 1;
	return (
		declared.some(({ length }) => length !== 1) ||
		(hasDefaultCount && declared.every(([parent], index) => parent === inputs[index]))
	);
}

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

/** Pairs each output with the input that has the same JSON, or with those whose keys it contains. */
function matchByContent<Item extends RunItem>({
	inputs,
	outputs,
}: PairingInput<Item>): Parents<Item> {
	const byText = Map.groupBy(inputs.toReversed(), ({ item }) => JSON.stringify(item.json));
	const byKey = Map.groupBy(inputs, getKey);
	return outputs.map(({ item }) => {
		const text = JSON.stringify(item.json);
		const equal = byText.get(text);
		if (equal) return [equal.length > 1 ? equal.pop()! : equal[0]!];
		const groups = [...new Set(text.match(UUID))]
			.map((key) => byKey.get(key))
			.filter((each) => !!each);
		return groups.length === 1 ? groups[0]! : groups.flat();
	});
}

/** Replaces a declared parent whose key differs from the one that the output carries. */
function correctByKey<Item extends RunItem>(
	run: PairingInput<Item>,
	declared: Parents<Item>,
): Parents<Item> {
	const byKey = Map.groupBy(run.inputs, getKey);
	return declared.map((parents, index) => {
		const key = getKey(run.outputs[index]!);
		const isConsistent = !key || parents.some((parent) => getKey(parent) === key);
		return (!isConsistent && byKey.get(key)) || parents;
	});
}

/** Split Out after Aggregate gives the original items back, each with its own key. */
function undoAggregation<Item extends RunItem>(
	run: PairingInput<Item>,
	declared: Parents<Item>,
): Parents<Item> {
	const byAggregate = new Map<Step<Item>, Map<string | undefined, Array<Step<Item>>>>();
	return declared.map((parents, index) => {
		const [parent] = parents;
		if (!parent || !isBuiltInNode(run.graph.getNode(parent.node), 'aggregate')) return parents;
		const key = getKey(run.outputs[index]!);
		const byKey = byAggregate.getOrInsertComputed(parent, () =>
			Map.groupBy(run.getParents(parent), getKey),
		);
		return (key && byKey.get(key)) || parents;
	});
}

/** Lookup data that Merge adds to several claimed items does not make them one item. */
function dropSharedLookups<Item extends RunItem>(
	run: PairingInput<Item>,
	declared: Parents<Item>,
): Parents<Item> {
	const uses = Map.groupBy(declared.flat(), (parent) => parent);
	return declared.map((parents, index) => {
		const key = getKey(run.outputs[index]!);
		if (!key || !parents.some((parent) => getKey(parent) === key)) return parents;
		return parents.filter((parent) => getKey(parent) === key || uses.get(parent)!.length === 1);
	});
}

function findParents<Item extends RunItem>(
	run: PairingInput<Item>,
	facts?: NodeFacts,
): Parents<Item> {
	const { graph, node, inputs, outputs } = run;
	const declared = getDeclaredParents(run);
	if (!node || !facts || node.disabled) return declared;
	if (isBuiltInNode(node, 'splitOut')) return undoAggregation(run, declared);
	if (inputs.length < 2) return declared;
	if (run.isPinned)
		return outputs.length === inputs.length
			? inputs.map((input) => [input])
			: outputs.map(() => []);
	if (node.executeOnce) {
		const readsBatch =
			listExpressions(node.parameters).some(readsWholeInput) ||
			facts.references.some(({ selector }) => selector === 'all');
		return outputs.map(() => (readsBatch ? inputs : inputs.slice(0, 1)));
	}
	if (isBuiltInNode(node, 'merge') && facts.batchUse === 'whole' && leadsToEffect(graph, node))
		return dropSharedLookups(run, declared);

	// A node that fails as a whole reports one error, paired with nothing or with its first input.
	const [only] = outputs;
	const canFailAsWhole = facts.role !== 'transform' || (facts.code && continuesOnError(node));
	if (outputs.length === 1 && canFailAsWhole && !isBuiltInNode(node, 'httpRequest')) {
		const isFailure =
			only!.output > 0 ? node.onError === 'continueErrorOutput' : looksFailed(only!.item.json);
		if (isFailure && (declared[0]![0] ?? inputs[0]) === inputs[0]) return [inputs];
	}
	if (!facts.keepsPairing && isDefaultPairing(run, declared)) return matchByContent(run);
	return facts.code ? correctByKey(run, declared) : declared;
}

/** Gives the outputs that have no parent the inputs that have no output. Returns their list if they share it. */
function fillByElimination<Item extends RunItem>(
	run: PairingInput<Item>,
	parents: Parents<Item>,
	inOrder: boolean,
) {
	const orphans = [...parents.keys()].filter((index) => parents[index]!.length === 0);
	if (orphans.length === 0 || run.inputs.length === 0) return undefined;
	const matched = new Set([...new Set(parents)].flat());
	const unmatched = run.inputs.filter((input) => !matched.has(input));
	const sharesOutput = new Set(orphans.map((index) => run.outputs[index]!.output)).size === 1;
	if (inOrder && sharesOutput && unmatched.length === orphans.length) {
		for (const [position, index] of orphans.entries()) parents[index] = [unmatched[position]!];
		return undefined;
	}
	const group = unmatched.length > 0 ? unmatched : run.inputs;
	for (const index of orphans) parents[index] = group;
	return group;
}

/** Groups the output items of one run by the input items that they were made from. */
export function linkItems<Item extends RunItem>(run: PairingInput<Item>): Array<Link<Item>> {
	const { graph, node, inputs, outputs } = run;
	const [first, second] = outputs;
	const wasAdded =
		first?.output === 0 && second?.output !== 0 && Array.isArray(first.item.pairedItem);
	if (wasAdded && isEmptyItem(first.item)) {
		// Always Output Data pairs its empty item with every input.
		const isResult = !second && node !== undefined && graph.hasEffect(node);
		const added = {
			parents: inputs,
			children: [first],
			isLossy: !isResult,
			isPlaceholder: !!second,
		};
		return [added, ...linkItems({ ...run, outputs: outputs.slice(1) })];
	}
	const facts = node && graph.getFacts(node);
	const parents = findParents(run, facts);
	const guessed = fillByElimination(run, parents, facts?.keepsPairing ?? true);
	const links = new Map<unknown, Link<Item>>();
	for (const [index, child] of outputs.entries()) {
		const own = parents[index]!;
		if (own.length === 0) continue;
		const link = links.get(own.length === 1 ? own[0] : own);
		if (link) link.children.push(child);
		else links.set(own.length === 1 ? own[0] : own, { parents: own, children: [child] });
	}
	const group = links.get(guessed);
	if (group) group.isLossy = group.children.length < group.parents.length;
	return [...links.values()];
}
