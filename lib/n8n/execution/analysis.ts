import * as n8nWorkflow from 'n8n-workflow';
import type {
	IExecuteFunctions,
	INodeExecutionData,
	IRunData,
	ITriggerFunctions,
	Workflow,
} from 'n8n-workflow';
import { ExecutionGraph } from '../../core/analyzer/execution-graph.ts';
import { ItemClaims } from '../../core/analyzer/item-claims.ts';
import { analyzeWorkflow, type WorkflowGraph } from '../../core/analyzer/workflow-graph.ts';
import type { WorkflowNode } from '../../core/analyzer/workflow-json.ts';
import { getExecutionData, getWorkflow } from '../internals/engine.ts';

type ResolveAnnotations = (description: object, node: WorkflowNode) => WorkflowNode['annotations'];

function buildGraph(workflow: Workflow): WorkflowGraph {
	// n8n 3 declares for each operation whether it writes and whether it is idempotent.
	const { resolveNodeAnnotations } = n8nWorkflow as { resolveNodeAnnotations?: ResolveAnnotations };
	return analyzeWorkflow(
		{ nodes: Object.values(workflow.nodes), connections: workflow.connectionsBySourceNode },
		resolveNodeAnnotations &&
			((node) => {
				const type = workflow.nodeTypes.getByNameAndVersion(node.type, node.typeVersion);
				return type && resolveNodeAnnotations(type.description, node);
			}),
	);
}

const graphs = new WeakMap<Workflow, WorkflowGraph>();

export function getWorkflowGraph(context: IExecuteFunctions | ITriggerFunctions): WorkflowGraph {
	return graphs.getOrInsertComputed(getWorkflow(context), buildGraph);
}

/** The running node as the analyzer knows it. */
export function getGraphNode(context: IExecuteFunctions | ITriggerFunctions): WorkflowNode {
	const { name } = 'getExecuteData' in context ? context.getExecuteData().node : context.getNode();
	return getWorkflowGraph(context).getNode(name)!;
}

/** What the analyzer knows of one execution. It grows as nodes run. */
export interface ExecutionAnalysis {
	execution: ExecutionGraph<INodeExecutionData>;
	claims: ItemClaims<INodeExecutionData>;
}

export function analyzeExecution(
	graph: WorkflowGraph,
	runData: IRunData,
	pinnedNodes?: string[],
): ExecutionAnalysis {
	const execution = new ExecutionGraph<INodeExecutionData>(graph, runData, pinnedNodes);
	return { execution, claims: new ItemClaims(execution) };
}

const analyses = new WeakMap<IRunData, ExecutionAnalysis>();

export function getExecutionAnalysis(context: IExecuteFunctions): ExecutionAnalysis {
	const { runData, pinData = {} } = getExecutionData(context).resultData;
	return analyses.getOrInsertComputed(runData, () =>
		analyzeExecution(getWorkflowGraph(context), runData, Object.keys(pinData ?? {})),
	);
}
