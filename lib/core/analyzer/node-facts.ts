import { analyzeJavaScript, analyzePython, type CodeFacts } from './code-source.ts';
import {
	findNodeReferences,
	listExpressions,
	listStrings,
	readsItemPosition,
	readsWholeInput,
	type NodeReference,
} from './expressions.ts';
import {
	findKeySource,
	hasIdempotentMethod,
	hasReadMethod,
	usesPagination,
} from './http-request.ts';
import * as types from './node-types.ts';
import { isReadOnlySql } from './sql-source.ts';
import {
	getBuiltInType,
	getOptions,
	getPackageType,
	hasExternalCredential,
	type WorkflowNode,
} from './workflow-json.ts';

/** What is known about one node from its type and parameters, as if it were enabled. */
export interface NodeFacts {
	/** A `transform` reaches nothing outside the execution, and a `read` changes nothing there. */
	role: 'transform' | 'read' | 'effect';
	/** Whether doing its work twice equals doing it once, with no idempotency key. */
	isIdempotent: boolean;
	/** Whether a failure that it reports for an item stands for exactly one request. */
	makesOneRequest: boolean;
	keepsPairing: boolean;
	keepsFields: boolean;
	/** Whether an input item with no output was dropped on purpose. */
	filtersItems: boolean;
	/** `whole` is known to need the whole batch. `unknown` may depend on the other items in it. */
	batchUse: 'independent' | 'whole' | 'unknown';
	references: NodeReference[];
	readsBinary: boolean;
	keySource?: 'input' | 'other';
	code?: CodeFacts;
}

function getCode(node: WorkflowNode): { source: string; facts: CodeFacts } | undefined {
	const type = getBuiltInType(node);
	if (!['code', 'function', 'functionItem', 'aiTransform'].includes(type ?? '')) return undefined;
	const { language, mode, jsCode, pythonCode, functionCode } = node.parameters ?? {};
	const isPython = typeof language === 'string' && language.startsWith('python');
	const [source = ''] = listStrings(isPython ? pythonCode : (jsCode ?? functionCode));
	const runsPerItem = mode === 'runOnceForEachItem' || type === 'functionItem';
	return { source, facts: (isPython ? analyzePython : analyzeJavaScript)(source, runsPerItem) };
}

/** The operation of Remove Duplicates that compares only the items of its input. */
function deduplicatesInput({ parameters }: WorkflowNode): boolean {
	return (parameters?.operation ?? 'removeDuplicateInputItems') === 'removeDuplicateInputItems';
}

function getBuiltInRole(node: WorkflowNode, type: string): NodeFacts['role'] {
	const { operation, query } = node.parameters ?? {};
	if (type === 'removeDuplicates') return deduplicatesInput(node) ? 'transform' : 'effect';
	if (types.TRANSFORM_TYPES.has(type) || /trigger$|^(webhook|cron|interval)$/i.test(type))
		return 'transform';
	if (type === 'httpRequest') return hasReadMethod(node) ? 'read' : 'effect';
	if (type === 'graphql')
		return typeof query === 'string' && /^=?\s*(query\b|\{(?!\{))/.test(query) ? 'read' : 'effect';
	if (types.SQL_TYPES.has(type) && operation === 'executeQuery')
		return isReadOnlySql(query) ? 'read' : 'effect';
	const readsOnly = typeof operation === 'string' && types.READ_OPERATION.test(operation);
	return readsOnly || types.READ_TYPES.has(type) ? 'read' : 'effect';
}

function getRole(node: WorkflowNode, code: CodeFacts | undefined): NodeFacts['role'] {
	if (code) return code.isPure ? 'transform' : 'effect';
	// Skip Duplicates records the key at once, so a replay would not get past it.
	if (getPackageType(node))
		return node.parameters?.operation === 'skipDuplicates' ? 'effect' : 'transform';
	const type = getBuiltInType(node);
	const [, aiType = ''] = /^@n8n\/n8n-nodes-langchain\.(\w+)$/.exec(node.type) ?? [];
	const role = type ? getBuiltInRole(node, type) : 'effect';
	// An HTTP Request's method and a query's SQL are more exact than an annotation of the node type.
	const isAnnotatedRead =
		node.annotations?.effect === 'read' &&
		type !== 'httpRequest' &&
		!types.SQL_TYPES.has(type ?? '');
	return role === 'effect' && (isAnnotatedRead || types.AI_READ_TYPES.has(aiType)) ? 'read' : role;
}

function needsWholeBatch(node: WorkflowNode, type: string): boolean {
	const { mode, operation = '', respondWith } = node.parameters ?? {};
	if (type === 'merge') return (mode ?? 'append') !== 'append';
	if (type === 'removeDuplicates') return deduplicatesInput(node);
	if (type === 'respondToWebhook') return respondWith === 'allIncomingItems';
	if (type === 'itemLists') return operation !== 'splitOutItems';
	if (type === 'spreadsheetFile') return operation === 'toFile';
	if (type === 'html') return operation === 'convertToHtmlTable';
	if (type === 'convertToFile')
		return !['toBinary', 'toText', 'iCal'].includes(operation as string) && mode !== 'each';
	return types.WHOLE_BATCH_TYPES.has(type);
}

function keepsFields(node: WorkflowNode, type: string, expressions: string[]): boolean {
	const { includeOtherFields, include, keepOnlySet } = node.parameters ?? {};
	const copiesClaim = expressions.some((source) => /\bidempotency\s*$/.test(source));
	if (type === 'set') {
		const version = node.typeVersion ?? 1;
		if (version < 3) return keepOnlySet !== true;
		const includesOthers = version < 3.3 || includeOtherFields === true;
		return copiesClaim || (includesOthers && (include ?? 'all') === 'all');
	}
	if (type === 'splitOut') return include === 'allOtherFields';
	if (type === 'dateTime') return getOptions(node).includeInputFields === true;
	return types.PASS_THROUGH_TYPES.has(type) || types.FIELD_EDITOR_TYPES.has(type);
}

/** `subNodes` are the models and tools attached to an AI node, whose expressions run with its items. */
export function analyzeNode(node: WorkflowNode, subNodes: WorkflowNode[] = []): NodeFacts {
	const type = getBuiltInType(node) ?? '';
	const isOwn = getPackageType(node) !== undefined;
	const { source, facts: code } = getCode(node) ?? {};
	const role = getRole(node, code);
	const expressions = [node, ...subNodes].flatMap(({ parameters }) => listExpressions(parameters));
	const sources = source === undefined ? expressions : [source];
	const references = sources.flatMap(findNodeReferences);

	const isHttp = type === 'httpRequest';
	const isAppNode = type ? !types.MULTI_STEP_TYPES.has(type) : hasExternalCredential(node);
	const callsSubWorkflowPerItem = type === 'executeWorkflow' && node.parameters?.mode === 'each';
	const isKnownPerItem = isOwn || callsSubWorkflowPerItem || (type !== '' && isAppNode);
	const isWhole =
		node.executeOnce === true ||
		(code ? !code.treatsItemsIndependently : expressions.some(readsWholeInput)) ||
		needsWholeBatch(node, type);
	const dependsOnPosition =
		references.some(({ selector }) => selector !== 'item') || sources.some(readsItemPosition);
	const isIndependent = (code !== undefined || isKnownPerItem) && !dependsOnPosition;

	return {
		role,
		isIdempotent:
			role !== 'effect' ||
			(isHttp ? hasIdempotentMethod(node) : node.annotations?.idempotent === true),
		makesOneRequest:
			isAppNode && !node.retryOnFail && !node.type.includes('langchain') && !usesPagination(node),
		keepsPairing:
			code?.keepsPairing ?? (isKnownPerItem || isAppNode || node.type.startsWith('@n8n/')),
		keepsFields: code?.keepsFields ?? (isOwn || keepsFields(node, type, expressions)),
		filtersItems: code !== undefined || role === 'read' || types.FILTERING_TYPES.has(type),
		batchUse: isWhole ? 'whole' : isIndependent ? 'independent' : 'unknown',
		references,
		readsBinary: sources.some((each) => /\bbinary\b/.test(each)),
		keySource: role === 'effect' && !code ? findKeySource(node) : undefined,
		code,
	};
}
