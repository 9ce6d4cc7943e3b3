import type { VendorRequest } from '../runtime/vendor.mts';
import type { Order } from './builder.mts';
import type { Canvas } from './generate.mts';

/** What the store holds for one canvas when it has come to rest. */
export interface StoredState {
	keys: Array<{ orderId: string; state: string }>;
	letters: Array<{
		order: Order | null;
		isOpen: boolean;
		class: string;
		reasons: string[];
		message: string;
	}>;
}

type RequestItem = { id?: string; line?: number };

/** The orders and lines that a request is for. One without an ID was made from an error item. */
export function listRequestItems({ body }: Pick<VendorRequest, 'body'>): RequestItem[] {
	const { items = [body as RequestItem] } = body as { items?: RequestItem[] };
	return items.filter(({ id }) => id !== undefined);
}

const describeEffect = (path: string, { id, line }: RequestItem) =>
	`${path} for ${id}${line ? ` line ${line}` : ''}`;

function listExpectedEffects({ calls }: Canvas, { id, skip, lines }: Order): string[] {
	return calls
		.filter(({ followsFilter }) => !(followsFilter && skip))
		.flatMap(({ path, isPerLine }) =>
			(isPerLine ? lines : [{}]).map((part) => describeEffect(path, { id, ...part })),
		);
}

export const isRefused = ({ letters }: StoredState) =>
	letters.some(({ reasons }) => reasons.includes('unsafe_workflow'));

/** Judges one canvas by the vendor's ledger. The store is believed only for the letters that it holds. */
export function findViolations(
	canvas: Canvas,
	effects: VendorRequest[],
	acknowledged: Set<string>,
	stored: StoredState,
): string[] {
	const ledger = effects.flatMap((effect) =>
		listRequestItems(effect).map((item) => describeEffect(effect.path, item)),
	);
	const violations = [
		...new Set(ledger.filter((effect, index) => ledger.indexOf(effect) !== index)),
	].map((effect) => `done twice: ${effect}`);
	if (isRefused(stored) && canvas.wiringFaults.length === 0)
		violations.push('refused although correctly wired');

	for (const order of new Set(canvas.deliveries.flat(2))) {
		const expected = listExpectedEffects(canvas, order);
		const missing = expected.filter((effect) => !ledger.includes(effect));
		const key = stored.keys.find(({ orderId }) => orderId === order.id);
		const letters = stored.letters.filter(
			(letter) => letter.isOpen && letter.order?.id === order.id,
		);
		const isHeld = letters.some((letter) => letter.order?.lines?.length === order.lines.length);
		const checks = {
			'confirmed without its effect': key?.state === 'confirmed' && missing.length > 0,
			lost: (acknowledged.has(order.id) || key !== undefined) && missing.length > 0 && !isHeld,
			'still pending': key?.state === 'pending',
			// A person who believed such a letter would replay it.
			'done, but its letter says not':
				missing.length < expected.length && letters.some((letter) => letter.class !== 'unknown'),
			'left to a person without need': canvas.mustRecover && letters.length > 0,
		};
		for (const [name, isViolated] of Object.entries(checks))
			if (isViolated) violations.push(`${name}: ${order.id}`);
	}
	return violations;
}
