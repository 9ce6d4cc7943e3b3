import type { INodeProperties } from 'n8n-workflow';
import type { Parameters } from '../../lib/n8n/parameter.ts';
import type { CustomSettings } from '../../lib/signature/custom.ts';

const show = { provider: ['custom'] };
const forSignatures = { show, hide: { algorithm: ['token'] } };

const signatureHeader: INodeProperties = {
	displayName: 'Signature Header',
	name: 'signatureHeader',
	type: 'string',
	default: '',
	required: true,
	placeholder: 'e.g. X-Signature',
	description: 'The header that holds the signature, or a list of them',
	displayOptions: { show },
};

const signaturePrefix: INodeProperties = {
	displayName: 'Signature Prefix',
	name: 'signaturePrefix',
	type: 'string',
	default: '',
	placeholder: 'e.g. sha256=',
	description: 'Any text that stands before each signature in the header',
	displayOptions: { show },
};

const algorithm: INodeProperties = {
	displayName: 'Algorithm',
	name: 'algorithm',
	type: 'options',
	noDataExpression: true,
	default: 'hmacSha256',
	options: [
		{ name: 'ECDSA With SHA-256', value: 'ecdsaSha256' },
		{ name: 'Ed25519', value: 'ed25519' },
		{ name: 'HMAC-SHA1', value: 'hmacSha1' },
		{ name: 'HMAC-SHA256', value: 'hmacSha256' },
		{ name: 'HMAC-SHA384', value: 'hmacSha384' },
		{ name: 'HMAC-SHA512', value: 'hmacSha512' },
		{
			name: 'Shared Token',
			value: 'token',
			description: 'The header holds the secret itself. Neither the body nor the time is signed.',
		},
	],
	displayOptions: { show },
};

const keyEncoding: INodeProperties = {
	displayName: 'Secret Encoding',
	name: 'keyEncoding',
	type: 'options',
	default: 'text',
	description: "Choose Text unless the sender's documentation says to decode the secret",
	options: [
		{ name: 'Base64', value: 'base64' },
		{ name: 'Hex', value: 'hex' },
		{ name: 'Text', value: 'text' },
	],
	displayOptions: forSignatures,
};

const signatureEncoding: INodeProperties = {
	displayName: 'Signature Encoding',
	name: 'signatureEncoding',
	type: 'options',
	default: 'hex',
	options: [
		{ name: 'Base64', value: 'base64' },
		{ name: 'Base64 for URLs', value: 'base64url' },
		{ name: 'Hex', value: 'hex' },
	],
	displayOptions: forSignatures,
};

const signedText: INodeProperties = {
	displayName: 'Signed Text',
	name: 'signedText',
	type: 'string',
	default: '{body}',
	placeholder: 'e.g. {timestamp}.{body}',
	hint: 'Use {body}, {timestamp}, {id}, {url}, {method}, {header:name}, and \\n for a new line',
	description: 'What the sender signs',
	displayOptions: forSignatures,
};

const timestampSource: INodeProperties = {
	displayName: 'Timestamp Source',
	name: 'timestampSource',
	type: 'options',
	noDataExpression: true,
	default: 'none',
	options: [
		{ name: 'Body Field', value: 'body' },
		{ name: 'Header', value: 'header' },
		{
			name: 'None',
			value: 'none',
			description: 'The time is not signed, so a copied request passes again',
		},
		{
			name: 'Part of Signature Header',
			value: 'signatureHeader',
			description: "Such as the 't' in t=1700000000,v1=5257a8",
		},
	],
	displayOptions: forSignatures,
};

const withTimestamp = {
	...forSignatures,
	show: { ...show, timestampSource: ['body', 'header', 'signatureHeader'] },
};

const timestampName: INodeProperties = {
	displayName: 'Timestamp Name',
	name: 'timestampName',
	type: 'string',
	default: '',
	placeholder: 'e.g. X-Timestamp',
	description: 'The name of the header, field or part that holds the timestamp',
	displayOptions: withTimestamp,
};

const timestampUnit: INodeProperties = {
	displayName: 'Timestamp Unit',
	name: 'timestampUnit',
	type: 'options',
	default: 'seconds',
	options: [
		{ name: 'ISO 8601 Text', value: 'iso' },
		{ name: 'Milliseconds', value: 'milliseconds' },
		{ name: 'Seconds', value: 'seconds' },
	],
	displayOptions: withTimestamp,
};

const deliveryIdSource: INodeProperties = {
	displayName: 'Delivery ID Source',
	name: 'deliveryIdSource',
	type: 'options',
	noDataExpression: true,
	default: 'none',
	options: [
		{ name: 'Body Field', value: 'body' },
		{ name: 'Header', value: 'header' },
		{ name: 'None', value: 'none' },
	],
	displayOptions: { show },
};

const deliveryIdName: INodeProperties = {
	displayName: 'Delivery ID Name',
	name: 'deliveryIdName',
	type: 'string',
	default: '',
	placeholder: 'e.g. X-Delivery-ID',
	description: 'The name of the header or field that is unique to a delivery and kept on retries',
	displayOptions: { show: { ...show, deliveryIdSource: ['body', 'header'] } },
};

export const customFields = [
	signatureHeader,
	signaturePrefix,
	algorithm,
	keyEncoding,
	signatureEncoding,
	signedText,
	timestampSource,
	timestampName,
	timestampUnit,
	deliveryIdSource,
	deliveryIdName,
];

export function readCustomSettings(parameters: Parameters, index: number): CustomSettings {
	const text = (field: INodeProperties) => parameters.field(field).text(index);
	const choice = <T extends string>(field: INodeProperties) =>
		parameters.field(field).choice<T>(index);
	return {
		header: text(signatureHeader),
		prefix: text(signaturePrefix),
		algorithm: choice(algorithm),
		keyEncoding: choice(keyEncoding),
		encoding: choice(signatureEncoding),
		signedText: text(signedText),
		timestamp: {
			source: choice(timestampSource),
			name: text(timestampName),
			unit: choice(timestampUnit),
		},
		id: { source: choice(deliveryIdSource), name: text(deliveryIdName) },
	};
}
