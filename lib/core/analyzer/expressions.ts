/** How an expression selects items of another node. `position` is `$node['X']`, which uses the item index. */
export type ItemSelector = 'item' | 'position' | 'first' | 'last' | 'all';

export interface NodeReference {
	/** Undefined where the expression computes the name, so that it can be any earlier node. */
	name?: string;
	selector: ItemSelector;
}

/** Every string in a parameter tree. */
export function listStrings(value: unknown): string[] {
	if (typeof value === 'string') return [value];
	return typeof value === 'object' && value ? Object.values(value).flatMap(listStrings) : [];
}

/** The source of each `{{ }}`. SQL and HTML parameters hold them without the leading `=`. */
export function listExpressions(parameters: unknown): string[] {
	return listStrings(parameters).flatMap((text) =>
		Array.from(text.matchAll(/\{\{([^]*?)\}\}/g), ([, source]) => source!),
	);
}

const QUOTED = String.raw`(?<quote>['"\x60])(?<name>(?:\\.|(?!\k<quote>)[^\\$]|\$(?!\{))*)\k<quote>`;

// Python code writes `_` for `$`.
const NODE_CALL = new RegExp(
	String.raw`(?<![\w$])[$_]\(\s*(?:${QUOTED}\s*\)(?:\s*\??\.\s*(?<member>\w+))?)?`,
	'g',
);
const NODE_PROPERTY = new RegExp(
	String.raw`(?<![\w$])[$_]node\s*(?:\[\s*(?:${QUOTED}\s*\])?|\.(?<member>\w+))`,
	'g',
);
const ITEMS_CALL = new RegExp(String.raw`(?<![\w$])[$_]items\(\s*(?:${QUOTED}|(?!\s*\)))`, 'g');

const SELECTORS: Record<string, ItemSelector> = {
	item: 'item',
	itemMatching: 'item',
	pairedItem: 'item',
	isExecuted: 'item',
	params: 'item',
	context: 'item',
	first: 'first',
	last: 'last',
};

/** The nodes that the source of an expression or of a Code node refers to by name. */
export function findNodeReferences(source: string): NodeReference[] {
	const findMatches = (pattern: RegExp) =>
		Array.from(source.matchAll(pattern), ({ groups }) => ({
			name: groups!.name?.replace(/\\(.)/g, '$1'),
			member: groups!.member,
		}));
	const propertySelector = source.includes('$item(') ? 'all' : 'position';
	return [
		...findMatches(NODE_CALL).map(({ name, member = '' }): NodeReference => ({
			name,
			selector: Object.hasOwn(SELECTORS, member) ? SELECTORS[member]! : 'all',
		})),
		...findMatches(NODE_PROPERTY).map(({ name, member }): NodeReference => ({
			name: name ?? member,
			selector: propertySelector,
		})),
		...findMatches(ITEMS_CALL).map(({ name }): NodeReference => ({ name, selector: 'all' })),
		...(source.includes('$evaluateExpression') ? [{ selector: 'all' as const }] : []),
	];
}

/** Whether an expression reads input items other than the current one. */
export const readsWholeInput = (source: string) =>
	/\$input\s*\.\s*all\b|\$items\(\s*\)/.test(source);

/** Whether an expression's value depends on the item's position in its batch. */
export const readsItemPosition = (source: string) =>
	/\$input\s*\.\s*(first|last)\b|\$(itemIndex|position|item\()/.test(source);

/** Whether an expression reads the current item or an item that is paired with it. */
export const readsCurrentItem = (source: string) =>
	/\$(json|binary|data|node|itemIndex)\b|\.\s*(item|itemMatching|pairedItem)\b/.test(source);
