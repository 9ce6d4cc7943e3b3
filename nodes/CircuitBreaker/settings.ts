import { randomBytes } from 'node:crypto';
import type { INodeProperties } from 'n8n-workflow';
import type { Step } from '../../lib/n8n/lineage.ts';
import { nameField } from '../../lib/n8n/name-field.ts';
import type { Parameters } from '../../lib/n8n/parameter.ts';
import type { CircuitSettings } from '../../lib/policy/circuit.ts';

export const circuitField = nameField('circuits', {
	displayName: 'Circuit',
	name: 'circuit',
	required: true,
	placeholder: 'e.g. payments-api',
	description:
		'The service that is called. All workflows and workers that use this name share one state.',
});

const SECONDS = { minValue: 0.001, maxValue: 604_800 };

const thresholdField: INodeProperties = {
	displayName: 'Failures to Open',
	name: 'failureThreshold',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 100, numberPrecision: 0 },
	default: 5,
	description: 'The fewest recent failures that open the circuit',
};

const shareField: INodeProperties = {
	displayName: 'Failure Share (%)',
	name: 'failurePercent',
	type: 'number',
	typeOptions: { minValue: 10, maxValue: 100 },
	default: 50,
	description: 'The share of recent calls that those failures must make up',
};

const openField: INodeProperties = {
	displayName: 'Stay Open (Seconds)',
	name: 'openSeconds',
	type: 'number',
	typeOptions: SECONDS,
	default: 60,
	description: 'How long all calls are blocked before a probe may go',
};

const probesField: INodeProperties = {
	displayName: 'Probes',
	name: 'probes',
	type: 'number',
	typeOptions: { minValue: 1, maxValue: 1000, numberPrecision: 0 },
	default: 1,
	description:
		'How many calls may test the service. The first result closes the circuit or opens it again.',
};

const probeLeaseField: INodeProperties = {
	displayName: 'Probe Lease (Seconds)',
	name: 'probeLeaseSeconds',
	type: 'number',
	typeOptions: SECONDS,
	default: 60,
	description: 'How long to wait for the result of a probe before another may go',
};

export const settingFields = [thresholdField, shareField, openField, probesField, probeLeaseField];

export function readSettings(parameters: Parameters, index: number): CircuitSettings {
	return {
		failureThreshold: parameters.option(thresholdField).number(index),
		failureShare: parameters.option(shareField).number(index) / 100,
		openSeconds: parameters.option(openField).number(index),
		probes: parameters.option(probesField).number(index),
		probeLeaseSeconds: parameters.option(probeLeaseField).number(index),
	};
}

/** The note with which Check tells Record how an item was admitted. */
export interface Ticket {
	name: string;
	/** Absent when the item was let through with the database down. */
	generation?: number;
	settings: CircuitSettings;
	/** The batch in which the item first passed Check, and its size. */
	batch: string;
	size: number;
	retry: boolean;
}

export function ticketAt(step: Step, name?: string): Ticket | undefined {
	const ticket = step.note?.ticket as Ticket | undefined;
	return ticket && (name ?? ticket.name) === ticket.name ? ticket : undefined;
}

export const newBatchId = () => randomBytes(6).toString('base64url');
