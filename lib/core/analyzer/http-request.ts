import get from 'lodash/get';
import { isObject } from '../../policy/json.ts';
import { listExpressions, readsCurrentItem } from './expressions.ts';
import { isExpression, type WorkflowNode } from './workflow-json.ts';

const READ_METHODS = ['GET', 'HEAD', 'OPTIONS'];
const IDEMPOTENT_METHODS = [...READ_METHODS, 'PUT', 'DELETE'];

/** The method of an HTTP Request node, or undefined if an expression computes it. */
function getMethod({ parameters }: WorkflowNode): string | undefined {
	const method = parameters?.method ?? parameters?.requestMethod ?? 'GET';
	return typeof method === 'string' && !isExpression(method) ? method.toUpperCase() : undefined;
}

export const hasReadMethod = (node: WorkflowNode) => READ_METHODS.includes(getMethod(node) ?? '');

export const hasIdempotentMethod = (node: WorkflowNode) =>
	IDEMPOTENT_METHODS.includes(getMethod(node) ?? '');

export function usesPagination({ parameters }: WorkflowNode): boolean {
	const pagination: unknown = get(parameters, 'options.pagination.pagination');
	return isObject(pagination) && pagination.paginationMode !== 'off';
}

/** Versions 1 and 2 of the node have these options at the top level, and another name for Never Error. */
export function getResponseOptions({ parameters }: WorkflowNode) {
	const isOn = (...paths: string[]) => paths.some((path) => Boolean(get(parameters, path)));
	return {
		neverError: isOn('options.response.response.neverError', 'options.ignoreResponseCode'),
		fullResponse: isOn('options.response.response.fullResponse', 'options.fullResponse'),
	};
}

/** The `{ name, value }` rows in a node's parameters, such as headers and query parameters. */
export function listNamedValues(parameters: unknown): Array<{ name: string; value: unknown }> {
	if (typeof parameters !== 'object' || !parameters) return [];
	if (isObject(parameters) && typeof parameters.name === 'string' && 'value' in parameters)
		return [{ name: parameters.name, value: parameters.value }];
	return Object.values(parameters).flatMap(listNamedValues);
}

const CLAIM_KEY =
	/(\$json|\$input\.item\.json)?(?:\??\.|\[['"])idempotency(?:['"]\])?(?:\??\.|\[['"])key\b/;
const IDEMPOTENCY_PARAMETER = /idempoten|^paypal-request-id$/i;
const VOLATILE_VALUE = /\$(now|today|execution|runIndex|itemIndex)|Date|random|uuid|\.headers\b/i;

/**
 * Where the idempotency key that a node sends comes from: `input` is the `idempotency` field of its
 * input item, which an earlier node may have dropped, and `other` is any other stable value of the item.
 */
export function findKeySource({ parameters }: WorkflowNode): 'input' | 'other' | undefined {
	const match = listExpressions(parameters)
		.map((source) => CLAIM_KEY.exec(source))
		.find(Boolean);
	if (match) return match[1] ? 'input' : 'other';
	const sendsOwnKey = listNamedValues(parameters).some(({ name, value }) => {
		const source = listExpressions(value).join();
		const isStable = readsCurrentItem(source) && !VOLATILE_VALUE.test(source);
		return IDEMPOTENCY_PARAMETER.test(name) && isStable;
	});
	return sendsOwnKey ? 'other' : undefined;
}

/** The scheme, host and port of a node's URL, or undefined if an expression computes any of them. */
export function getUrlOrigin({ parameters }: WorkflowNode): string | undefined {
	const url = parameters?.url ?? parameters?.endpoint;
	if (typeof url !== 'string') return undefined;
	const [, origin = ''] = /^=?\s*(https?:\/\/[^/?#{\s]+)(?:[/?#]|\s*$)/i.exec(url) ?? [];
	return URL.parse(origin)?.origin;
}
