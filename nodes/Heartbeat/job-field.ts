import { nameField } from '../../lib/n8n/name-field.ts';

export const jobField = nameField('jobs', {
	displayName: 'Job',
	name: 'job',
	required: true,
	placeholder: 'e.g. nightly-sync',
	description: 'The name of the job in alerts. It is shared by all workflows.',
});
