import { expect, test } from 'vitest';
import { judge } from '../../scripts/chaos/judge.mts';
import { planFaults, planOrders } from '../../scripts/chaos/plan.mts';

const body = { id: 'ord-1', amount: 100 };
const letter = (kind, order = body, open = true) => ({ class: kind, order, open, reasons: [] });

function verdictOn({ charges = [], letters = [], honoursKeys = false, unsettled = 0 }) {
	const effects = charges.map((charged) => ({ order: body.id, body: charged }));
	const answers = new Map([[body.id, [500, 202]]]);
	const shop = { honoursKeys, answers, vendor: { effects, requests: effects } };
	return judge([{ body, declined: false }], shop, letters, unsettled);
}

test.for([
	['Lost', {}],
	['Lost', { letters: [letter('unknown', body, false)] }],
	['Lost', { letters: [letter('unknown', { id: 'ord-1' })] }],
	['Charged twice', { charges: [body, body] }],
	['Charged with other values', { charges: [{ ...body, amount: 1 }] }],
	['Charged, but its letter says not', { charges: [body], letters: [letter('transient')] }],
	['Held by two letters', { letters: [letter('unknown'), letter('unknown')] }],
	['Left to a person without need', { letters: [letter('transient')] }],
	['Left to a person without need', { letters: [letter('unknown')], honoursKeys: true }],
])('the judge finds: %s (%#)', ([breach, run]) => {
	const { breaches, held } = verdictOn(run);
	expect(breaches[breach]).toEqual(['ord-1']);
	expect(held).toBe(false);
});

test('the judge accepts one charge or a letter in doubt, once everything has settled', () => {
	expect(verdictOn({ charges: [body], honoursKeys: true }).held).toBe(true);
	expect(verdictOn({ charges: [body], letters: [letter('unknown')] }).held).toBe(true);
	expect(verdictOn({ charges: [body], unsettled: 1 }).held).toBe(false);
});

test('a plan follows from its seed, and every fault falls inside the traffic', () => {
	const plan = (seed) => [planOrders(seed, 500), planFaults(seed, 500, 20)];
	expect(plan(7)).toEqual(plan(7));
	expect(plan(7)).not.toEqual(plan(8));
	const faults = planFaults(7, 500, 20);
	expect(faults.filter(({ kind }) => kind.startsWith('kill'))).toHaveLength(20);
	expect(new Set(faults.map(({ kind }) => kind)).size).toBe(7);
	expect(faults.filter(({ after }) => after <= 0 || after >= 500)).toEqual([]);
});
