import { randomBytes } from 'node:crypto';

export type Order = ReturnType<typeof newOrders>[number];

/** Orders that nobody has seen, of about 120 bytes plus `padding`. */
export function newOrders(count: number, padding = 0) {
	const batch = randomBytes(4).toString('hex');
	return Array.from({ length: count }, (_, at) => ({
		id: `ord-${batch}-${at}`,
		amount: 100 + at,
		currency: 'EUR',
		customer: { id: `cus-${at % 997}`, email: `buyer${at}@example.com` },
		// Random, because Postgres would compress a repeated letter to nothing.
		...(padding > 0 && { note: randomBytes(padding * 0.75).toString('base64') }),
	}));
}
