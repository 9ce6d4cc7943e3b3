import { Problem } from '../policy/problem.ts';
import type { Message } from './algorithms.ts';
import type { Signed } from './scheme.ts';
import { reject } from './verdict.ts';

const PLACEHOLDER = /^(body|timestamp|id|url|method|header:[\w.-]+)$/;

/** Literal text at even positions, and the names of placeholders at odd ones. */
function piecesOf(text: string): string[] {
	return text
		.split(/\{([^{}"]*)\}/)
		.map((piece, at) =>
			at % 2 ? piece.replace(/\s/g, '').toLowerCase() : piece.replaceAll('\\n', '\n'),
		);
}

export function placeholdersOf(text: string): string[] {
	return piecesOf(text).filter((_, at) => at % 2);
}

/** Compiles a pattern such as `{timestamp}.{body}`. Values are never searched for placeholders. */
export function template(text: string): Signed {
	const pieces = piecesOf(text);
	const names = placeholdersOf(text);
	const unknown = names.find((name) => !PLACEHOLDER.test(name));
	if (unknown !== undefined || !names.length) {
		throw new Problem(
			`'Signed Text' has ${unknown === undefined ? 'no placeholder' : `the unknown placeholder {${unknown}}`}`,
			'Use {body}, {timestamp}, {id}, {url}, {method} or {header:name}, in single braces',
		);
	}
	return (request, signed) => {
		const { timestamp } = signed;
		const id = names.includes('id') ? signed.id() : undefined;
		const messages: Message[] = [];
		for (const url of names.includes('url') ? request.urls() : ['']) {
			const values = { id, timestamp, url, body: request.body, method: request.method };
			const message = pieces.map((piece, at) => {
				if (at % 2 === 0) return piece;
				if (piece.startsWith('header:')) return request.header(piece.slice('header:'.length));
				return values[piece as keyof typeof values];
			});
			if (!message.every((piece) => piece !== undefined)) {
				return reject(
					'malformed_signature',
					`The request lacks the signed value {${pieces[message.indexOf(undefined)]}}`,
					'A proxy or an earlier node removed a header',
				);
			}
			messages.push(message);
		}
		return messages;
	};
}
