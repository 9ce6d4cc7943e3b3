import { fieldsOf, type JsonObject } from '../../policy/json.ts';

/** The fields of a saved node that the analyzer reads. */
export interface WorkflowNode {
	name: string;
	type: string;
	typeVersion?: number;
	parameters?: JsonObject;
	credentials?: Record<string, { id?: string | null; name?: string }>;
	disabled?: boolean;
	onError?: string;
	continueOnFail?: boolean;
	retryOnFail?: boolean;
	executeOnce?: boolean;
	alwaysOutputData?: boolean;
	/** What the node type declares about the selected operation. Only n8n 3 provides this. */
	annotations?: { effect: string; idempotent: boolean };
}

type Targets = Array<{ node: string; index: number }> | null;

export interface WorkflowJson {
	nodes: WorkflowNode[];
	/** By source node, then by connection type, then by output index. */
	connections: Record<string, Record<string, Targets[]>>;
}

type TypedNode = Pick<WorkflowNode, 'type' | 'parameters' | 'disabled'>;

const PACKAGE_TYPES = `backoffWait circuitBreaker deadLetterQueue deadLetterTrigger deadLetterWrite errorReport
	heartbeat idempotencyKey reliabilityDashboard structuredLog throttle verifyWebhookSignature watchdogTrigger`;

/** n8n gives the prefix `CUSTOM` to every node in its custom extensions directory, of this package or another. */
const PACKAGE_TYPE = new RegExp(
	String.raw`^(?:(?:@[\w.-]+/)?n8n-nodes-reliability|CUSTOM)\.(${PACKAGE_TYPES.split(/\s+/).join('|')})$`,
);

const PACKAGE_CREDENTIALS = ['reliabilityPostgres', 'webhookSigningSecret'];

/** The short type name of one of this package's nodes, such as `idempotencyKey`. */
export const getPackageType = ({ type }: TypedNode) => PACKAGE_TYPE.exec(type)?.[1];

/** The short type name of a node in `n8n-nodes-base`, such as `httpRequest`. */
export const getBuiltInType = ({ type }: TypedNode) => /^n8n-nodes-base\.(\w+)$/.exec(type)?.[1];

/** An exported workflow omits parameters that have their default value. */
const DEFAULT_OPERATIONS: Record<string, string> = {
	idempotencyKey: 'claim',
	circuitBreaker: 'check',
	throttle: 'rate',
};

/** Whether `node` is an enabled node of this package, set to one of `operations` if any is given. */
export function isPackageNode(
	node: TypedNode | undefined,
	type: string,
	...operations: string[]
): boolean {
	if (!node || node.disabled || getPackageType(node) !== type) return false;
	const operation = node.parameters?.operation ?? DEFAULT_OPERATIONS[type];
	return operations.length === 0 || operations.includes(operation as string);
}

export const isClaimNode = (node?: TypedNode) => isPackageNode(node, 'idempotencyKey', 'claim');

export const isConfirmNode = (node?: TypedNode) => isPackageNode(node, 'idempotencyKey', 'confirm');

/** Whether `node` is an enabled node of `n8n-nodes-base` with one of `types`. */
export function isBuiltInNode(node: TypedNode | undefined, ...types: string[]): boolean {
	return !node?.disabled && types.some((type) => node?.type === `n8n-nodes-base.${type}`);
}

export function hasExternalCredential({ credentials = {} }: WorkflowNode): boolean {
	return Object.keys(credentials).some((type) => !PACKAGE_CREDENTIALS.includes(type));
}

export function continuesOnError({ onError, continueOnFail }: WorkflowNode): boolean {
	return onError === undefined ? continueOnFail === true : onError !== 'stopWorkflow';
}

export const getOptions = (node: TypedNode) => fieldsOf(node.parameters?.options);

export const isExpression = (value: unknown): value is `=${string}` =>
	typeof value === 'string' && value.startsWith('=');

/** The normalized value of a name parameter, or undefined if it is empty or an expression. */
export function getLiteralName(node: TypedNode, parameter: string): string | undefined {
	const saved = node.parameters?.[parameter];
	const value = fieldsOf(saved).value ?? saved;
	if (typeof value !== 'string' || isExpression(value)) return undefined;
	return value.trim().normalize().toLowerCase() || undefined;
}
