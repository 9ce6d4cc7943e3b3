import type { Lineage, Step } from '../../lib/n8n/lineage.ts';
import { ticketAt, type Ticket } from './settings.ts';

/** How many first attempts of each admitted batch have reached one node. */
interface CallCounts {
	countedRuns: number;
	byBatch: Map<string, number>;
}

const countsByExecution = new WeakMap<object, Map<string, CallCounts>>();

function getCallCounts(lineage: Lineage, node: string, circuit: string): Map<string, number> {
	const { execution } = lineage;
	const counts = countsByExecution
		.getOrInsertComputed(execution, () => new Map<string, CallCounts>())
		.getOrInsertComputed(`${node}\n${circuit}`, () => ({ countedRuns: 0, byBatch: new Map() }));
	execution.indexRuns([node]);
	for (; counts.countedRuns < execution.getTasks(node).length; counts.countedRuns++) {
		for (const input of execution.getRun(node, counts.countedRuns)?.inputs ?? []) {
			const [ticket] = lineage.nearest(
				input,
				(step) => ticketAt(step, circuit),
				({ name }) => name,
				`ticket ${circuit}`,
			);
			if (ticket && !ticket.retry)
				counts.byBatch.set(ticket.batch, (counts.byBatch.get(ticket.batch) ?? 0) + 1);
		}
	}
	return counts.byBatch;
}

/** The ticket with `size` set to the items of its batch that made a call, because a node after Check can drop some. */
export function countCalls(lineage: Lineage, result: Step, ticket: Ticket): Ticket {
	for (const step of lineage.path(result)) {
		const node = lineage.node(step);
		if (!node || lineage.graph.getFacts(node).role === 'transform') continue;
		if (lineage.parent(step)?.note?.ticket && !ticket.retry) break;
		const size = getCallCounts(lineage, node.name, ticket.name).get(ticket.batch);
		return size === undefined ? ticket : { ...ticket, size };
	}
	return ticket;
}
