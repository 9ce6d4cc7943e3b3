import { stockNode, type Credential } from '../../scripts/runtime/workflow.mts';

/**
 * A Postgres node at its fastest: all items' statements in one round trip, and all of an item's
 * values from one expression. A statement that ends in SELECT puts out nothing where it finds no
 * row; any other would put out `{ success: true }`, and need an If behind it.
 */
export const statement = (name: string, database: Credential, query: string, values?: string) =>
	stockNode(
		name,
		'postgres@2.7',
		{
			operation: 'executeQuery',
			query,
			options: values ? { queryReplacement: `={{ [${values}] }}` } : {},
		},
		{ credentials: [database] },
	);

export function branch(name: string, expression: string) {
	const operator = { type: 'boolean', operation: 'true', singleValue: true };
	return stockNode(name, 'if@2.3', {
		conditions: {
			options: { caseSensitive: true, typeValidation: 'strict', version: 2 },
			combinator: 'and',
			conditions: [{ id: name, leftValue: `={{ ${expression} }}`, rightValue: '', operator }],
		},
	});
}

export const script = (name: string, jsCode: string) =>
	stockNode(name, 'code@2', { mode: 'runOnceForAllItems', jsCode });

/** A webhook that answers when its execution has ended. */
export const awaitedWebhook = (path: string, responseData = 'noData') =>
	stockNode('Webhook', 'webhook@2.1', {
		httpMethod: 'POST',
		path,
		responseMode: 'lastNode',
		responseData,
	});
