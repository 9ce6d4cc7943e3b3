import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import type { Batch } from '../../lib/n8n/batch.ts';
import { MULTIPART } from '../../lib/signature/causes.ts';
import { conceal } from '../../lib/signature/conceal.ts';
import { customScheme } from '../../lib/signature/custom.ts';
import { PROVIDERS } from '../../lib/signature/providers.ts';
import type { WebhookRequest } from '../../lib/signature/request.ts';
import { readPublicUrl } from '../../lib/signature/url.ts';
import type { Answer } from '../../lib/signature/verdict.ts';
import { verify, type Secrets } from '../../lib/signature/verify.ts';
import { readRequest } from './arrival.ts';
import { readCustomSettings } from './custom.ts';
import * as fields from './fields.ts';
import { logRejection } from './log.ts';
import { receiverOf } from './receiver.ts';

const VALID = 0;
const INVALID = 1;

/** Routes one item, and returns the answer that its caller is due from this node, if any. */
export async function checkItem(
	batch: Batch,
	index: number,
	secrets: Secrets,
	hints: Set<string>,
): Promise<Answer | undefined> {
	const { context, parameters } = batch;
	const { json } = batch.items[index]!;
	const provider = parameters.field(fields.provider).choice(index);
	const { scheme, warnings } =
		provider === 'custom'
			? customScheme(readCustomSettings(parameters, index))
			: { scheme: PROVIDERS[provider]!, warnings: [] };
	for (const warning of warnings) hints.add(warning);

	const receiver = receiverOf(context, index);
	if (receiver.answersItself) {
		hints.add(
			`'${receiver.name}' answers without waiting for this check, so forged requests get no 401 and handshakes do not complete. Set its 'Respond' to 'Using Respond to Webhook Node'.`,
		);
	}
	const publicUrl = parameters.option(fields.publicUrl).parse('url', index, readPublicUrl);
	const tolerance = parameters.option(fields.toleranceSeconds);
	const { request, hasBytes } = await readRequest(batch, index, receiver, publicUrl);
	const verdict = hasBytes
		? verify(scheme, request, secrets, {
				arrivedAt: receiver.arrivedAt,
				toleranceSeconds: tolerance.isSet ? tolerance.number(index) : undefined,
			})
		: MULTIPART;
	const shown = conceal(request, scheme, secrets);

	if (verdict.kind === 'valid') {
		const { deliveryId, signedAt, usedPreviousSecret } = verdict;
		if (provider === 'custom' && scheme.id && deliveryId === undefined) {
			hints.add(
				"The request has nothing under 'Delivery ID Name', which takes a name and not a value",
			);
		}
		const exact = parameters.option(fields.largeNumbersAsText).boolean(index);
		const webhook = {
			provider,
			verified: true,
			...(deliveryId !== undefined && { deliveryId }),
			bodyHash: hash('sha256', request.body),
			...(signedAt !== undefined && { signedAt: new Date(signedAt).toISOString() }),
			...(usedPreviousSecret && { usedPreviousSecret }),
		};
		batch.pass(VALID, index, { ...shown, body: verifiedBody(request, json.body, exact), webhook });
		return undefined;
	}

	if (verdict.kind === 'invalid') {
		const { reason, message, likelyCauses } = verdict;
		const answers = parameters.option(fields.answerInvalid).boolean(index);
		logRejection(context, { provider, reason, request, webhookUrl: json.webhookUrl });
		const webhook = { provider, verified: false, reason, message, likelyCauses: [...likelyCauses] };
		batch.pass(INVALID, index, { ...shown, webhook });
		return answers ? { statusCode: 401 } : undefined;
	}

	hints.add(`The request was a handshake for ${scheme.name}, so it does not go on as an event`);
	if (verdict.offer) {
		const { secret: offeredSecret, advice } = verdict.offer;
		const message = `The request offers a secret, which anyone could have sent. ${advice}`;
		const webhook = { provider, verified: false, reason: 'secret_offered', message, offeredSecret };
		batch.pass(INVALID, index, { ...shown, webhook });
	}
	return verdict.answer;
}

/**
 * n8n parses by the content type, which no provider signs. Signed JSON that is sent again as a form
 * would yield fields of the caller's choosing, so the bytes decide here.
 */
function verifiedBody(request: WebhookRequest, parsedByN8n: unknown, exact: boolean): unknown {
	const json = request.json();
	if (typeof json === 'object' && json !== null) return (exact && request.exactJson()) || json;
	const { body } = request;
	return request.form() ?? parsedByN8n ?? (body.length && isUtf8(body) ? body.toString() : {});
}
