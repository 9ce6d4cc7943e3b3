import { readName } from '../../../lib/policy/input.ts';
import { listCircuits, setCircuits } from '../../../lib/store/circuits.ts';
import { pageOfFirst, type Action, type Page, type Visit } from '../visit.ts';

export async function circuitsPage({ db, query }: Visit): Promise<Page> {
	const paging = await pageOfFirst(query, (limit) => listCircuits(db, limit));
	return { view: 'circuits', title: 'Circuits', section: 'circuits', data: paging };
}

export function setCircuit(state: 'closed' | 'forced_open'): Action {
	return async ({ db }, form) => {
		const name = readName(form.get('name'), 'Circuit');
		await setCircuits(db, [name], state);
		return { outcome: `${state === 'closed' ? 'Reset' : 'Forced open'} the circuit ${name}.` };
	};
}
