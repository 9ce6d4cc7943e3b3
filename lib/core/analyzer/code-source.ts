import { parse, type AnyNode, type Program } from 'acorn';
import { ancestor, simple } from 'acorn-walk';
import { analyzeBatchCode, type ListShape } from './code-batch.ts';

export interface CodeFacts {
	/** Whether the source can reach nothing outside the execution. */
	isPure: boolean;
	/** Whether each output item provably has the fields of its input item. */
	keepsFields: boolean;
	/** Whether the source sets `pairedItem`, or n8n's pairing by position is right for it. */
	keepsPairing: boolean;
	/** Whether it builds new items in another order or number, with nothing that identifies their inputs. */
	losesPairing: boolean;
	/** Whether an output item can hold data of several input items. */
	mayCombineItems: boolean;
	treatsItemsIndependently: boolean;
}

const PURE_GLOBALS = new Set(
	`$ $input $json $binary $node $items $item $now $today $jmespath $env $vars $execution $workflow $runIndex
	$itemIndex $prevNode $parameter $mode items item DateTime Duration Interval JSON Math Date Object Array
	String Number Boolean BigInt Map Set RegExp Error TypeError RangeError Promise Symbol Intl URL
	URLSearchParams Buffer TextEncoder TextDecoder Uint8Array parseInt parseFloat isNaN isFinite encodeURI
	decodeURI encodeURIComponent decodeURIComponent atob btoa structuredClone setTimeout console undefined
	NaN Infinity`.split(/\s+/),
);

const PURE_ACCESS =
	/^(require\(\s*['"](node:)?(crypto|lodash|luxon|moment|uuid)['"]\s*\)|(this\.)?helpers\.(getBinaryDataBuffer|prepareBinaryData)\b)/;

function isPureProgram(program: Program, source: string): boolean {
	const declared = new Set<string>();
	const used: Array<[name: string, start: number]> = [];
	ancestor(program, {
		Pattern: (node) => void (node.type === 'Identifier' && declared.add(node.name)),
		Identifier: ({ name, start }) => void used.push([name, start]),
		ThisExpression: ({ start }) => void used.push(['this', start]),
		ImportExpression: ({ start }) => void used.push(['import', start]),
	});
	const isAllowed = ([name, start]: (typeof used)[number]) =>
		PURE_GLOBALS.has(name) || declared.has(name) || PURE_ACCESS.test(source.slice(start));
	// A function's constructor compiles text, which can name any global.
	return used.every(isAllowed) && !/\bconstructor\b/.test(source);
}

function buildsObjects(program: AnyNode): boolean {
	let found = false;
	simple(program, { ObjectExpression: ({ properties }) => void (found ||= properties.length > 0) });
	return found;
}

const WHOLE_ITEM = String.raw`(?:\$json|\$input\.item(?:\.json)?|\w+(?:\[\w+\])?\.json|item)\b(?!\s*[.[?])`;
const COPIES_WHOLE_ITEM = new RegExp(
	String.raw`(?:\.\.\.\s*|\bjson\s*:\s*|\breturn\s+|=>\s*)${WHOLE_ITEM}|\bidempotency\b`,
);

const ONE_TO_ONE: ListShape = { isRebuilt: true };

const UNKNOWN_CODE: CodeFacts = {
	isPure: false,
	keepsFields: false,
	keepsPairing: false,
	losesPairing: false,
	mayCombineItems: true,
	treatsItemsIndependently: false,
};

const PER_ITEM = { keepsPairing: true, mayCombineItems: false, treatsItemsIndependently: true };

/** Facts about the JavaScript of a Code node. Source that does not parse gets the cautious answers. */
export function analyzeJavaScript(source: string, runsPerItem: boolean): CodeFacts {
	let program: Program;
	try {
		program = parse(source, {
			ecmaVersion: 'latest',
			allowReturnOutsideFunction: true,
			allowAwaitOutsideFunction: true,
		});
	} catch {
		return { ...UNKNOWN_CODE, ...(runsPerItem && PER_ITEM) };
	}
	const shape = runsPerItem ? ONE_TO_ONE : analyzeBatchCode(program);
	const returnsInputItems = shape !== undefined && !(shape.isRebuilt && buildsObjects(program));
	const keepsOrder = shape !== undefined && !shape.isFiltered && !shape.isReordered;
	const keepsPairing = keepsOrder || shape?.isRebuilt === false || /\bpairedItem\b/.test(source);
	const copiesItems = COPIES_WHOLE_ITEM.test(source);
	return {
		isPure: isPureProgram(program, source),
		keepsFields: copiesItems || (returnsInputItems && !shape.isRebuilt),
		keepsPairing,
		losesPairing:
			!keepsPairing && !copiesItems && !source.includes('...') && buildsObjects(program),
		mayCombineItems: shape === undefined,
		treatsItemsIndependently: shape !== undefined && !shape.isReordered && !shape.isStateful,
	};
}

const PYTHON_ESCAPES =
	/__|\b(import|open|exec|eval|compile|getattr|globals|_getWorkflowStaticData)\b/;

/** Python is not parsed. It is pure only without imports and reflection. */
export function analyzePython(source: string, runsPerItem: boolean): CodeFacts {
	const withoutPureImports = source.replace(
		/^(import|from) (json|math|re|datetime)\b[^,;\n]*$/gm,
		'',
	);
	return {
		...UNKNOWN_CODE,
		...(runsPerItem && PER_ITEM),
		isPure: !PYTHON_ESCAPES.test(withoutPureImports),
	};
}
