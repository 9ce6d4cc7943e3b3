import type { AnyNode, CallExpression, Program } from 'acorn';
import { ancestor } from 'acorn-walk';

/** How a list in a Code node derives from the node's input items. Each element comes from one item. */
export interface ListShape {
	/** Its elements are results of a callback or a loop body, which may lack n8n's `pairedItem`. */
	isRebuilt: boolean;
	/** The number of elements can differ from the number of items. */
	isFiltered?: boolean;
	/** The order or the selection depends on the other items. */
	isReordered?: boolean;
	/** A variable outside the loop can carry data from one item to the next. */
	isStateful?: boolean;
}

const LIST_METHODS = new Map<string, Partial<ListShape>>([
	['map', { isRebuilt: true }],
	['flatMap', { isRebuilt: true, isFiltered: true }],
	['filter', { isFiltered: true }],
	...['sort', 'toSorted', 'reverse', 'toReversed', 'slice'].map(
		(name) => [name, { isReordered: true }] as const,
	),
]);

/** In "Run Once for All Items" mode, `$json` and `$binary` are those of the first item. */
const INPUT_VARIABLES = ['$input', '$items', '$json', '$binary'];

function getMethodCall(node: AnyNode) {
	if (node.type !== 'CallExpression' || node.callee.type !== 'MemberExpression') return undefined;
	const { object, property, computed } = node.callee;
	return !computed && property.type === 'Identifier'
		? { object, method: property.name, args: node.arguments }
		: undefined;
}

const isVariable = (node: AnyNode, name: string) =>
	node.type === 'Identifier' && node.name === name;

/** Follows the input items through the top-level statements of a program. */
class ListTracker {
	readonly #lists = new Map<string, ListShape>([['items', { isRebuilt: false }]]);
	/** Variables that start as `[]` and that no loop has filled yet. */
	readonly #collectors = new Set<string>();
	#isStateful = false;

	getShape(node: AnyNode | null | undefined): ListShape | undefined {
		if (!node) return undefined;
		if (node.type === 'Identifier') return this.#lists.get(node.name);
		if (node.type === 'ArrayExpression') {
			const [only, ...others] = node.elements;
			const isCopy = only?.type === 'SpreadElement' && others.length === 0;
			return isCopy ? this.getShape(only.argument) : undefined;
		}
		const call = getMethodCall(node);
		if (!call) return undefined;
		if (call.method === 'all' && isVariable(call.object, '$input')) return { isRebuilt: false };
		const source = this.getShape(call.object);
		const change = LIST_METHODS.get(call.method);
		if (!source || !change || call.args.some((arg) => this.#readsLists(arg))) return undefined;
		return { ...source, ...change };
	}

	getResult(node: AnyNode | null | undefined): ListShape | undefined {
		const shape = this.getShape(node);
		return shape && { ...shape, isStateful: this.#isStateful };
	}

	/** Applies one statement. Returns false if it uses the items in a way that is not recognised. */
	applyStatement(statement: AnyNode): boolean {
		if (statement.type === 'VariableDeclaration')
			return statement.declarations.every(({ id, init }) =>
				this.#declareVariable(id, init, statement.kind === 'const'),
			);
		if (statement.type === 'ForOfStatement')
			return this.#applyLoop(this.getShape(statement.right), statement.body);
		if (statement.type === 'ForStatement' && statement.test?.type === 'BinaryExpression') {
			const { left, operator, right } = statement.test;
			if (operator === '<' && left.type === 'Identifier' && right.type === 'MemberExpression')
				return this.#applyLoop(this.getShape(right.object), statement.body, left.name);
		}
		if (statement.type === 'ExpressionStatement') {
			const call = getMethodCall(statement.expression);
			const [callback] = call?.args ?? [];
			if (call?.method === 'forEach' && callback && 'body' in callback)
				return this.#applyLoop(this.getShape(call.object), callback.body);
			// `sort` and `reverse` change the list in place, under each of its names.
			if (this.getShape(statement.expression)?.isReordered) {
				for (const shape of this.#lists.values()) shape.isReordered = true;
				return true;
			}
		}
		return !this.#readsLists(statement) && !returnsEarly(statement);
	}

	#declareVariable(id: AnyNode, init: AnyNode | null | undefined, isConstant: boolean): boolean {
		const shape = this.getShape(init);
		if (id.type === 'Identifier' && shape) this.#lists.set(id.name, shape);
		else if (id.type === 'Identifier' && init?.type === 'ArrayExpression' && !init.elements.length)
			this.#collectors.add(id.name);
		else if (init && this.#readsLists(init)) return false;
		else this.#isStateful ||= !isConstant || isEmptyContainer(init);
		return true;
	}

	#applyLoop(source: ListShape | undefined, body: AnyNode, indexName?: string): boolean {
		if (!source) return false;
		const pushes: Array<{ name: string; isConditional: boolean }> = [];
		let canSkip = false;
		const markSkip = () => void (canSkip = true);
		ancestor(body, {
			CallExpression: (node, _, ancestors) => {
				const { object, method } = getMethodCall(node) ?? {};
				if (method !== 'push' || object?.type !== 'Identifier') return;
				const isConditional = ancestors.length > 3 || !hasOneArgument(node);
				if (this.#collectors.has(object.name)) pushes.push({ name: object.name, isConditional });
			},
			ContinueStatement: markSkip,
			BreakStatement: markSkip,
			ReturnStatement: (_, __, ancestors) => void (canSkip ||= !ancestors.some(isFunction)),
		});
		if (this.#readsLists(body, indexName)) return false;
		for (const [name, own] of Map.groupBy(pushes, (push) => push.name)) {
			const isFiltered = source.isFiltered || canSkip || own.length > 1 || own[0]!.isConditional;
			this.#collectors.delete(name);
			this.#lists.set(name, { ...source, isRebuilt: true, isFiltered });
		}
		return true;
	}

	/** Whether `node` reads a list or the input, other than as `list[indexName]`. */
	#readsLists(node: AnyNode, indexName = ''): boolean {
		let found = false;
		ancestor(node, {
			Identifier: ({ name }, _, ancestors) => {
				const parent = ancestors.at(-2);
				const member = parent?.type === 'MemberExpression' ? parent : undefined;
				if (member?.computed && isVariable(member.property, indexName)) return;
				const isPush = member && !member.computed && isVariable(member.property, 'push');
				found ||=
					this.#lists.has(name) ||
					INPUT_VARIABLES.includes(name) ||
					(this.#collectors.has(name) && !isPush);
			},
		});
		return found;
	}
}

const isFunction = ({ type }: { type: string }) => type.includes('Function');

const hasOneArgument = ({ arguments: args }: CallExpression) =>
	args.length === 1 && args[0]!.type !== 'SpreadElement';

function isEmptyContainer(node: AnyNode | null | undefined): boolean {
	if (node?.type === 'NewExpression') return !isVariable(node.callee, 'Date');
	return node?.type === 'ObjectExpression' && node.properties.length === 0;
}

function returnsEarly(statement: AnyNode): boolean {
	let found = false;
	ancestor(statement, {
		ReturnStatement: (_, __, ancestors) => void (found ||= !ancestors.some(isFunction)),
	});
	return found;
}

/**
 * The shape of the list that all-items code returns. Only chains of list methods and simple loops over
 * the input are recognised. Anything else gives undefined.
 */
export function analyzeBatchCode({ body }: Program): ListShape | undefined {
	const tracker = new ListTracker();
	for (const statement of body) {
		if (statement.type === 'ReturnStatement') return tracker.getResult(statement.argument);
		if (!tracker.applyStatement(statement)) return undefined;
	}
	return undefined;
}
