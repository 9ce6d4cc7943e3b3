import type { IExecuteFunctions, ITaskMetadata } from 'n8n-workflow';
import type { ItemMetadata, RunMetadata } from '../core/analyzer/run-data.ts';

export type Note = ItemMetadata;

/** Keeps per-item data in the run's metadata, where it survives a stored wait. */
export function saveNotes(context: IExecuteFunctions, notes: Array<Array<Note | null>>): void {
	const run = context.getExecuteData();
	const any = notes.some((output) => output.some(Boolean));
	const { reliabilityNotes, ...others }: ITaskMetadata & RunMetadata = run.metadata ?? {};
	if (any || reliabilityNotes)
		run.metadata = { ...others, reliabilityNotes: notes } as ITaskMetadata;
}
