import type {
	IExecuteFunctions,
	INodeProperties,
	INodePropertyCollection,
	ITriggerFunctions,
} from 'n8n-workflow';
import { Problem } from '../policy/problem.ts';
import { parametersOf, type Parameters } from './parameter.ts';

/** Reads each row of a list field as if its fields were the node's own. A fault names the row. */
export function readRows<T>(
	context: IExecuteFunctions | ITriggerFunctions,
	list: INodeProperties,
	read: (row: Pick<Parameters, 'field'>) => T,
): T[] {
	const { name } = list.options![0] as INodePropertyCollection;
	const saved = parametersOf(context).field(list).raw as Record<string, unknown[]> | undefined;
	return (saved?.[name] ?? []).map((_, at) => {
		const parameters = parametersOf(context);
		try {
			return read({ field: (field) => parameters.option(field, `${list.name}.${name}[${at}]`) });
		} catch (fault) {
			if (!(fault instanceof Problem)) throw fault;
			throw new Problem(`${fault.message} in row ${at + 1} of '${list.displayName}'`, fault.advice);
		}
	});
}
