import type { ILoadOptionsFunctions, INodeListSearchResult, INodeProperties } from 'n8n-workflow';
import { searchNames, type NameKind } from '../store/names.ts';
import { connect } from './connect.ts';

type Description = Pick<
	INodeProperties,
	'displayName' | 'name' | 'description' | 'required' | 'placeholder'
>;

/** A name that is typed, or picked from those in use. The node's `methods` must include `listSearch`. */
export function nameField(
	kind: NameKind,
	{ placeholder, ...description }: Description,
): INodeProperties {
	return {
		...description,
		type: 'resourceLocator',
		default: { mode: 'name', value: '' },
		modes: [
			{ displayName: 'Name', name: 'name', type: 'string', placeholder },
			{
				displayName: 'From List',
				name: 'list',
				type: 'list',
				typeOptions: { searchListMethod: kind, searchable: true },
			},
		],
	};
}

const searchOf = (kind: NameKind) =>
	async function (this: ILoadOptionsFunctions, filter = ''): Promise<INodeListSearchResult> {
		const names = await searchNames(await connect(this), kind, filter.trim().toLowerCase());
		return { results: names.map((name) => ({ name, value: name })) };
	};

export const listSearch = {
	queues: searchOf('queues'),
	circuits: searchOf('circuits'),
	jobs: searchOf('jobs'),
	limiters: searchOf('limiters'),
};
