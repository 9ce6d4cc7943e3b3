import type { ClassRules } from '../policy/class-rules.ts';
import type { Diagnosis } from '../policy/classify.ts';
import { afterBlock, type Failure } from '../policy/failure.ts';
import type { Batch } from './batch.ts';
import {
	describeFailure,
	findLastRetry,
	traceFailure,
	type Found,
	type TraceDepth,
} from './failure-tracing.ts';
import { Lineage } from './lineage.ts';
import type { Note } from './notes.ts';

const BLOCKED: Note = { blocked: true };

/** Tells failures from successes, and finds their original items, for one run of a node. */
export class Failures {
	readonly lineage: Lineage;
	readonly #batch: Batch;

	constructor(batch: Batch, lineage = Lineage.of(batch.context)) {
		this.#batch = batch;
		this.lineage = lineage;
	}

	/** The failure that input `index` is, if it is one. */
	find(index: number, rules: ClassRules = [], depth?: TraceDepth): Found | undefined {
		return traceFailure(this.lineage, this.lineage.input(index), rules, depth);
	}

	/** For nodes that are given only failures: looks further back, and takes anything else as unknown. */
	assume(index: number, rules: ClassRules = []): Found & { recognised: boolean } {
		const found = this.find(index, rules, 'any');
		if (found) return { ...found, recognised: true };
		const input = this.lineage.input(index);
		const failure = describeFailure(this.lineage, input, rules);
		return { failure, step: input, original: input.item, recognised: false };
	}

	/** Whether input `index` is the empty item that Always Output Data adds beside an error output. */
	isFiller(index: number): boolean {
		return this.lineage.execution.getParentLink(this.lineage.input(index))?.isPlaceholder === true;
	}

	/** Sends input `index` on as its original item with `failure`. */
	send(
		output: number,
		index: number,
		{ original }: Pick<Found, 'original'>,
		failure: Failure,
	): void {
		this.#batch.send(output, index, {
			json: { ...original.json, failure },
			binary: original.binary,
		});
	}

	/** Sends input `index` on as held back by this gate, with the attempts that it has made so far. */
	block(output: number, index: number, why: Omit<Diagnosis, 'class'>): void {
		const { name } = this.#batch.context.getExecuteData().node;
		const earlier = findLastRetry(this.lineage, this.lineage.input(index), name)?.history ?? [];
		this.#batch.pass(
			output,
			index,
			{ failure: afterBlock(earlier, { ...why, node: name }) },
			BLOCKED,
		);
	}

	/** Items on an output that leads nowhere are gone. The editor says so before any has taken it. */
	checkWired(output: number, label: string, taken: boolean): void {
		const { context } = this.#batch;
		const { name } = context.getExecuteData().node;
		if (this.lineage.graph.getOutgoing(name, output).length > 0) return;
		const message = `${label} is not wired. Wire it to Dead Letter Write to keep its items.`;
		if (taken) this.#batch.warn(message);
		else if (context.getMode() === 'manual') this.#batch.hint(message);
	}
}
