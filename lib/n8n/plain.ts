import type { IDataObject } from 'n8n-workflow';

/** A stored record as item JSON, with its times as text. Nested values are left as they are. */
export function plain(record: object): IDataObject {
	const json = { ...record } as IDataObject;
	for (const name in json) {
		const value = json[name];
		if (value === undefined) delete json[name];
		else if (value instanceof Date) json[name] = value.toISOString();
	}
	return json;
}
