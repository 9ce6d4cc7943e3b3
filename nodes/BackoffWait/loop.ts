import type { Found } from '../../lib/n8n/failure-tracing.ts';
import type { Lineage, Step } from '../../lib/n8n/lineage.ts';

export interface LoopEntry {
	/** The item as it entered the loop. */
	step: Step;
	item: Step['item'];
	/** The nodes that it went to from there, which a retry runs again. */
	targets: string[];
}

/** Follows a failure back to the start of its loop. Gives nothing where lineage does not lead there. */
export function findLoopEntry(
	lineage: Lineage,
	heads: string[],
	isLoop: boolean,
	found: Found,
): LoopEntry | undefined {
	if (found.wholeBatch) return undefined;
	// Retry leads to a copy of the failed node.
	if (!isLoop)
		return { step: found.cause ?? found.step, item: found.original, targets: [found.step.node] };
	for (const step of lineage.path(found.step)) {
		// Sending the whole item round again would repeat its other parts.
		if (lineage.hasSiblings(step)) return undefined;
		if (!heads.includes(step.node)) continue;
		const entry = lineage.parent(step);
		return entry && { step: entry, item: entry.item, targets: heads };
	}
	return undefined;
}
