import type { Batch } from '../../lib/n8n/batch.ts';
import { getClaimRef, getKeyId } from '../../lib/core/idempotency/item-refs.ts';
import { Failures } from '../../lib/n8n/failures.ts';
import { fieldPaths } from '../../lib/n8n/fields.ts';
import { getExecutionData } from '../../lib/n8n/internals/engine.ts';
import { isRestoredRun } from '../../lib/n8n/internals/restored-runs.ts';
import type { Step } from '../../lib/n8n/lineage.ts';
import { getSecrets } from '../../lib/policy/classify.ts';
import { evidenceOf } from '../../lib/policy/evidence.ts';
import { looksFailed } from '../../lib/policy/failure-shape.ts';
import { originOf } from '../../lib/n8n/origin.ts';
import { cleanDiagnosis } from '../../lib/policy/failure.ts';
import { pickFields } from '../../lib/policy/fields.ts';
import { idAt } from '../../lib/policy/id-text.ts';
import type { JsonObject } from '../../lib/policy/json.ts';
import { loggedId, type LogRecord } from '../../lib/policy/log-record.ts';
import { REDACTED, redact, redactValue } from '../../lib/policy/redact.ts';
import {
	businessIdField,
	eventField,
	fieldsField,
	levelField,
	messageField,
	redactField,
	sinceField,
} from './record-fields.ts';

const MAX_CHECKPOINTS = 1000;

/** Makes the records of one run of the node. */
export class Recorder {
	/** What kept a record from being complete. */
	readonly faults = new Set<string>();
	readonly #batch: Batch;
	readonly #failures: Failures;
	readonly #now = Date.now();
	readonly #startedAt: number;
	readonly #run: Pick<LogRecord, 'mode' | 'trigger' | 'node'>;
	/** When each event was last logged. n8n saves this with the execution, so it survives a stored wait. */
	readonly #checkpoints: Map<string, number>;

	constructor(batch: Batch) {
		const { context } = batch;
		this.#batch = batch;
		this.#failures = new Failures(batch);
		const [first] = Object.entries(getExecutionData(context).resultData.runData)
			.flatMap(([name, [task]]) => (task && !isRestoredRun(task) ? { name, task } : []))
			.sort((a, b) => a.task.executionIndex - b.task.executionIndex);
		this.#startedAt = first?.task.startTime ?? this.#now;
		const { manual, workflowName, node, ...origin } = originOf(context);
		const names = {
			workflowName: workflowName && redact(workflowName),
			node: node && redact(node),
		};
		const trigger =
			first && this.#failures.lineage.graph.getNode(first.name)?.type.split('.').at(-1);
		this.#run = { ...origin, ...names, mode: context.getMode(), trigger };
		this.#checkpoints = new Map(
			context.getContext('flow').reliabilityCheckpoints as Array<[string, number]> | undefined,
		);
	}

	/** The record of input `index`, or with `items` that of the whole run. */
	record(index: number, items?: number): LogRecord {
		const { parameters } = this.#batch;
		const event = parameters.field(eventField);
		const named = this.#attempt(() => (event.text(index) ? event.name(index) : undefined));
		const message = this.#attempt(() => parameters.option(messageField).text(index));
		return {
			time: new Date(this.#now).toISOString(),
			level: this.#attempt(() => parameters.field(levelField).choice(index)) ?? 'info',
			event: redact(named ?? this.#run.node!, 200).toLowerCase(),
			message: message ? redact(message) : undefined,
			...this.#run,
			...this.#attempt(() => this.#elapsed(index)),
			...this.#attempt(() => this.#content(index, items !== undefined && items > 1)),
			items,
		};
	}

	/** Makes these records' events the checkpoints of later ones. */
	mark(records: LogRecord[]): void {
		for (const { event } of records) {
			this.#checkpoints.delete(event);
			this.#checkpoints.set(event, this.#now);
		}
		this.#batch.context.getContext('flow').reliabilityCheckpoints = [...this.#checkpoints].slice(
			-MAX_CHECKPOINTS,
		);
	}

	#attempt<T>(read: () => T): T | undefined {
		try {
			return read();
		} catch (fault) {
			this.faults.add(redact((fault as Error).message, 300));
			return undefined;
		}
	}

	#elapsed(index: number): Partial<LogRecord> {
		const checkpoint = this.#batch.parameters.option(sinceField);
		if (!checkpoint.isSet) return { elapsedMs: this.#now - this.#startedAt };
		const since = checkpoint.name(index);
		const at = this.#checkpoints.get(since);
		if (at !== undefined) return { elapsedMs: this.#now - at, since };
		throw new Error(`'${checkpoint.label}' names "${since}", which this execution has not logged`);
	}

	/** A record of `several` items takes its fields from the first, but not that item's identity. */
	#content(index: number, several: boolean): Partial<LogRecord> {
		const { parameters, items } = this.#batch;
		const { lineage } = this.#failures;
		// An error holds its request, so the item that failed is logged in its place.
		const found = this.#failures.find(index);
		const item = items[index]!;
		const holdsError =
			found?.step === lineage.input(index) || looksFailed(item.json) || 'failure' in item.json;
		const { json } = found && holdsError ? found.original : item;
		const hidden = fieldPaths(parameters.option(redactField), index);
		const paths = fieldPaths(parameters.field(fieldsField), index);
		const picked = paths.includes('*') ? json : pickFields(json, paths);
		const secrets = found ? getSecrets(evidenceOf(found.step.item.json), found.failure.reason) : [];
		const fields =
			paths.length > 0 ? (redactValue(picked, hidden, '', secrets) as JsonObject) : undefined;
		if (several) return { fields };

		const step = lineage.input(index);
		const [claim, other] = lineage.nearest(
			found?.cause ?? step,
			({ item }) => getClaimRef(item),
			({ key }) => key,
			'claim',
		);
		return {
			businessId: this.#businessId(json, index, hidden),
			...(claim && !other && { key: getKeyId(claim), scope: redact(claim.scope, 200) }),
			attempt: found?.failure.attempts ?? this.#attemptNumber(step),
			failure: found && cleanDiagnosis(found.failure),
			fields,
		};
	}

	#businessId(json: JsonObject, index: number, hidden: string[]): string | undefined {
		const [path] = fieldPaths(this.#batch.parameters.field(businessIdField), index);
		const id = idAt(json, path);
		if (id === undefined) return undefined;
		return redactValue('', hidden, path) === REDACTED ? REDACTED : loggedId(id);
	}

	#attemptNumber(from: Step): number {
		const { lineage } = this.#failures;
		const begun = lineage.path(from).find((step) => step.note?.retry ?? step.note?.claimed);
		return (begun?.note?.retry?.history.length ?? 0) + 1;
	}
}
