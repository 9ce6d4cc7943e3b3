import { randomBytes, randomUUID } from 'node:crypto';
import { Webhook } from 'standardwebhooks';

export const newSecret = () => `whsec_${randomBytes(24).toString('base64')}`;

export interface Delivery {
	/** The delivery ID, which a provider keeps when it sends a message again. */
	id?: string;
	at?: Date;
	/** What is sent in place of the body that was signed. */
	tamperedBody?: unknown;
	/** A secret to sign with in place of the sender's. */
	secret?: string;
}

const textOf = (body: unknown) => (typeof body === 'string' ? body : JSON.stringify(body));

/** Returns a function that posts a body to `url`, signed by Standard Webhooks' own library. */
export function createSender(url: string, secret: string) {
	return async (body: unknown, delivery: Delivery = {}) => {
		const { id = `msg_${randomUUID()}`, at = new Date(), tamperedBody = body } = delivery;
		const response = await fetch(url, {
			method: 'POST',
			headers: {
				'content-type': 'application/json',
				'webhook-id': id,
				'webhook-timestamp': String(Math.floor(at.getTime() / 1000)),
				'webhook-signature': new Webhook(delivery.secret ?? secret).sign(id, at, textOf(body)),
			},
			body: textOf(tamperedBody),
		});
		return { status: response.status, body: await response.text() };
	};
}
