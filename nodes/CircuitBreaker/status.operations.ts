import type { Batch } from '../../lib/n8n/batch.ts';
import { connect } from '../../lib/n8n/connect.ts';
import { plain } from '../../lib/n8n/plain.ts';
import { recentCalls } from '../../lib/policy/circuit.ts';
import { circuitStatus, setCircuits } from '../../lib/store/circuits.ts';
import { circuitField, readSettings } from './settings.ts';

/** Gives each item its circuit's status, after setting the state if one is given. */
export async function status(batch: Batch, state?: 'closed' | 'forced_open'): Promise<void> {
	const entries = await batch.read((_, index) => ({
		name: batch.parameters.field(circuitField).name(index),
	}));
	const names = [...new Set(entries.map(({ name }) => name))];
	const db = await connect(batch.context);
	const statuses = await (state ? setCircuits(db, names, state) : circuitStatus(db, names));
	const defaults = readSettings(batch.parameters, 0);
	const described = new Map(
		statuses.map(({ recent, ...circuit }) => {
			const { calls, failures } = recentCalls(recent, defaults, Date.now());
			return [
				circuit.name,
				plain({ ...circuit, recentCalls: Math.round(calls), recentFailures: Math.round(failures) }),
			];
		}),
	);
	for (const { index, name } of entries) batch.pass(0, index, { circuit: described.get(name) });
}
