import type { IExecuteFunctions, INodeProperties, ITriggerFunctions } from 'n8n-workflow';

const TIMEOUT_MS = 5000;

export const pingUrlField = (description: string): INodeProperties => ({
	displayName: 'Ping URL',
	name: 'pingUrl',
	type: 'string',
	default: '',
	placeholder: 'e.g. https://monitor.example.com/ping/abc',
	description,
});

/** Calls an outside monitor. Returns what went wrong, without the address, which is a secret. */
export async function ping(
	context: IExecuteFunctions | ITriggerFunctions,
	url: string,
): Promise<string | undefined> {
	if (!/^https?:$/.test(URL.parse(url)?.protocol ?? ''))
		return "'Ping URL' is not an address that starts with http:// or https://";
	try {
		const abortSignal = AbortSignal.timeout(TIMEOUT_MS);
		await context.helpers.httpRequest({ method: 'GET', url, timeout: TIMEOUT_MS, abortSignal });
		return undefined;
	} catch (error) {
		const { status, code } = error as { status?: number; code?: string };
		return `The outside monitor did not take the ping (${status ?? code ?? 'no answer'})`;
	}
}
