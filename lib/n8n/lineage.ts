import type { IExecuteFunctions, INodeExecutionData, ISourceData } from 'n8n-workflow';
import type { ExecutionGraph } from '../core/analyzer/execution-graph.ts';
import type { HeldClaim as AnyHeldClaim, ItemClaims } from '../core/analyzer/item-claims.ts';
import { OutcomeReader } from '../core/analyzer/item-outcome.ts';
import type { CurrentRun } from '../core/analyzer/outcome-walk.ts';
import type { Step as AnyStep } from '../core/analyzer/run-data.ts';
import type { WorkflowGraph } from '../core/analyzer/workflow-graph.ts';
import type { WorkflowNode } from '../core/analyzer/workflow-json.ts';
import { isReplayRef, type ReplayRef } from '../core/idempotency/item-refs.ts';
import { getExecutionAnalysis, type ExecutionAnalysis } from './execution/analysis.ts';

export type Step = AnyStep<INodeExecutionData>;
export type HeldClaim = AnyHeldClaim<INodeExecutionData>;

interface RunInput {
	node: string;
	source: ISourceData | null | undefined;
	items: INodeExecutionData[];
	acceptsFailure?: CurrentRun['acceptsFailure'];
}

/** A replay's `deadLetter` field. With `isTrusted`, Dead Letter Trigger wrote it in this execution. */
export type TracedReplay = ReplayRef & { isTrusted: boolean };

/** One run's view of its execution: its input items, their ancestors, their claims and their outcomes. */
export class Lineage {
	readonly graph: WorkflowGraph;
	readonly execution: ExecutionGraph<INodeExecutionData>;
	readonly claims: ItemClaims<INodeExecutionData>;
	readonly outcomes: OutcomeReader<INodeExecutionData>;
	readonly #inputs: Step[];
	readonly #answers = new Map<string, Map<Step[], unknown[]>>();

	constructor({ execution, claims }: ExecutionAnalysis, input?: RunInput) {
		this.graph = execution.workflow;
		this.execution = execution;
		this.claims = claims;
		const recorded = execution.getSteps(input?.source);
		const createStep = (item: INodeExecutionData, index: number) => ({
			node: '',
			run: 0,
			output: 0,
			index,
			item,
		});
		this.#inputs = recorded.length > 0 ? recorded : (input?.items.map(createStep) ?? []);
		const current = input && { ...input, inputs: this.#inputs };
		this.outcomes = new OutcomeReader(execution, claims, current);
	}

	static of(context: IExecuteFunctions, acceptsFailure?: RunInput['acceptsFailure']): Lineage {
		const { node, source } = context.getExecuteData();
		const input = {
			node: node.name,
			source: source?.main?.[0],
			items: context.getInputData(),
			acceptsFailure,
		};
		return new Lineage(getExecutionAnalysis(context), input);
	}

	/** Input item `index`, as the node before put it out. */
	input(index: number): Step {
		return this.#inputs[index]!;
	}

	node(step: Step): WorkflowNode | undefined {
		return this.graph.getNode(step.node);
	}

	parent(step: Step): Step | undefined {
		return this.execution.getParent(step);
	}

	/** The step and its ancestors, nearest first, as far as there is a single line. */
	path(from: Step | undefined): Generator<Step> {
		return this.execution.getPath(from);
	}

	/** The item's innermost open claims, or those of `scope`. An aggregated item has several. */
	getClaims(step: Step, scope?: string): HeldClaim[] {
		return this.claims.getClaims(step, scope);
	}

	/** Whether the run made several items of this item's parent, as Split Out does. */
	hasSiblings(step: Step): boolean {
		return (this.execution.getParentLink(step)?.children.length ?? 0) > 1;
	}

	/**
	 * The nearest match on every line of ancestors. It stops at two different ones, which is enough to
	 * call the answer ambiguous. Walks that name the same `question` share their answers, so
	 * that an Aggregate is not walked again for each item after it.
	 */
	nearest<T>(
		from: Step,
		match: (step: Step) => T | undefined,
		identify: (found: T) => unknown,
		question: string,
	): T[] {
		for (let step = from; ;) {
			const found = match(step);
			if (found !== undefined) return [found];
			const parents = this.execution.getParents(step);
			if (parents.length === 0) return [];
			if (parents.length === 1) {
				step = parents[0]!;
				continue;
			}
			const memo = this.#answers.getOrInsertComputed(question, () => new Map()) as Map<Step[], T[]>;
			return memo.getOrInsertComputed(parents, () => {
				const distinct = new Map<unknown, T>();
				for (const parent of parents) {
					for (const each of this.nearest(parent, match, identify, question))
						distinct.set(identify(each), each);
					if (distinct.size > 1) break;
				}
				return [...distinct.values()];
			});
		}
	}

	/** The letter that the item is a replay of, unless `endsSearch` matches a nearer step. */
	findReplay(
		from: Step,
		question = 'replay',
		endsSearch?: (step: Step) => boolean,
	): TracedReplay | undefined {
		const match = (step: Step) => {
			if (endsSearch?.(step)) return null;
			const ref = step.item.json.deadLetter;
			if (!isReplayRef(ref)) return undefined;
			const inherited = this.parent(step)?.item.json.deadLetter;
			const isCopy =
				isReplayRef(inherited) && inherited.token === ref.token && inherited.id === ref.id;
			return isCopy ? undefined : { ...ref, isTrusted: step.note?.replayed === true };
		};
		const found = this.nearest(from, match, (ref) => ref?.id, question);
		return (found.length === 1 && found[0]) || undefined;
	}
}
