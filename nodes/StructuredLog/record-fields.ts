import type { INodeProperties } from 'n8n-workflow';
import { choicesOf } from '../../lib/n8n/fields.ts';
import { LOG_LEVELS } from '../../lib/policy/log-record.ts';

export const eventField: INodeProperties = {
	displayName: 'Event',
	name: 'event',
	type: 'string',
	default: '',
	placeholder: 'e.g. invoice.created',
	description: "What happened. Leave empty to use this node's name.",
};

export const levelField: INodeProperties = {
	displayName: 'Level',
	name: 'level',
	type: 'options',
	default: 'info',
	options: choicesOf(LOG_LEVELS),
};

export const businessIdField: INodeProperties = {
	displayName: 'Business ID Field',
	name: 'businessIdField',
	type: 'string',
	default: 'id',
	requiresDataPath: 'single',
	description: 'The field of the item that people will search by',
};

export const fieldsField: INodeProperties = {
	displayName: 'Fields to Log',
	name: 'fields',
	type: 'string',
	default: '',
	requiresDataPath: 'multiple',
	placeholder: 'e.g. amount, customer.country',
	description: 'Fields of the item to put in the record, separated by commas. Use * for all.',
};

export const messageField: INodeProperties = {
	displayName: 'Message',
	name: 'message',
	type: 'string',
	default: '',
};

export const redactField: INodeProperties = {
	displayName: 'Also Redact',
	name: 'redactFields',
	type: 'string',
	default: '',
	placeholder: 'e.g. email, customer.address',
	description: 'Fields to hide at any depth, beside secrets and card and bank numbers',
};

export const sinceField: INodeProperties = {
	displayName: 'Measure From Event',
	name: 'since',
	type: 'string',
	default: '',
	placeholder: 'e.g. rows.fetched',
	description:
		"An event logged earlier in this execution. Without this, time counts from the execution's start.",
};
