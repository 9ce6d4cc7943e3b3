import {
	getCompletion,
	hasSucceededEffect,
	type Completion,
} from '../../lib/core/analyzer/outcome-rules.ts';
import type { WorkflowNode } from '../../lib/core/analyzer/workflow-json.ts';
import type { HeldClaim, Lineage, Step } from '../../lib/n8n/lineage.ts';
import type { Target } from './find-claim.ts';

/** `no_effect` is for a claim that only shares its item with others whose work was done. */
export type Evidence = Completion | 'no_effect';

/** Judges, for one run of Confirm, whether the work of each claim was really done. */
export class ConfirmEvidence {
	readonly #lineage: Lineage;
	readonly #node: WorkflowNode;
	readonly #completions = new Map<HeldClaim, Completion>();
	readonly #groups = new Map<Target[], Evidence[]>();

	constructor(lineage: Lineage, node: WorkflowNode) {
		this.#lineage = lineage;
		this.#node = node;
	}

	/** The evidence for each of the claims that `input` belongs to. */
	judgeTargets(input: Step, targets: Target[]): Evidence[] {
		if (targets.length === 1) return [this.#judgeTarget(input, targets[0]!)];
		return this.#groups.getOrInsertComputed(targets, () => {
			const { graph, outcomes } = this.#lineage;
			const didWork = targets.map(({ held }) =>
				hasSucceededEffect(graph, outcomes.getClaimOutcome(held!)),
			);
			const anyDidWork = didWork.includes(true);
			return targets.map((target, index) => {
				const completion = this.#judgeTarget(input, target);
				return completion === 'complete' && anyDidWork && !didWork[index]
					? 'no_effect'
					: completion;
			});
		});
	}

	/** Whether the input's fields come from its own claims' call, unlike an item that Merge or Code has mixed. */
	hasOwnResult(input: Step): boolean {
		const lineage = this.#lineage;
		return lineage.path(input).some((step) => {
			const node = lineage.node(step);
			return node !== undefined && lineage.graph.hasEffect(node);
		});
	}

	#judgeTarget(input: Step, { held }: Target): Completion {
		const { graph, outcomes } = this.#lineage;
		if (held)
			return this.#completions.getOrInsertComputed(held, () =>
				getCompletion(graph, outcomes.getClaimOutcome(held), this.#node),
			);
		return this.#lineage.path(input).some((step) => this.#isSimulated(step))
			? 'simulated'
			: 'complete';
	}

	#isSimulated(step: Step): boolean {
		const { graph, execution } = this.#lineage;
		const node = this.#lineage.node(step);
		// A pinned trigger of an unknown type stands for a callback, and not for a call.
		if (!node || !step.task?.source.length) return false;
		return (
			graph.getFacts(node).role === 'effect' &&
			(node.disabled === true || execution.isPinned(node.name))
		);
	}
}
