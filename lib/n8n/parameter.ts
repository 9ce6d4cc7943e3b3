import get from 'lodash/get';
import {
	isResourceLocatorValue,
	type IExecuteFunctions,
	type INodeProperties,
	type ITriggerFunctions,
} from 'n8n-workflow';
import {
	isBlank,
	readBoolean,
	readChoice,
	readList,
	readName,
	readNumber,
	readText,
} from '../policy/input.ts';
import { isObject, isScalar } from '../policy/json.ts';

type Evaluate = (index: number) => unknown;

/**
 * One parameter of a running node. Its label, default, range and choices come from the same
 * definition that the editor shows. A fixed value is parsed once, and only an expression that the
 * user wrote is evaluated per item.
 */
export class Parameter {
	readonly label: string;
	/** The value as saved in the workflow, with any expression unevaluated. */
	readonly raw: unknown;
	readonly isExpression: boolean;
	readonly #field: INodeProperties;
	readonly #evaluate: Evaluate;
	readonly #parsed = new Map<string, unknown>();

	constructor(field: INodeProperties, raw: unknown, evaluate: Evaluate) {
		this.label = field.displayName;
		this.raw = raw;
		this.isExpression = typeof raw === 'string' && raw.startsWith('=');
		this.#field = field;
		this.#evaluate = evaluate;
	}

	get isSet(): boolean {
		return !isBlank(this.raw);
	}

	value(index = 0): unknown {
		return this.isExpression
			? this.#evaluate(index)
			: (this.raw ?? (this.#field.type === 'resourceLocator' ? '' : this.#field.default));
	}

	/** Parses the value with any reader. `kind` names the reader, so that its result is reused. */
	parse<T>(kind: string, index: number, read: (value: unknown, label: string) => T): T {
		if (this.isExpression) return read(this.value(index), this.label);
		if (!this.#parsed.has(kind)) this.#parsed.set(kind, read(this.value(), this.label));
		return this.#parsed.get(kind) as T;
	}

	text(index = 0): string {
		return this.parse('text', index, readText);
	}

	name(index = 0): string {
		return this.parse('name', index, readName);
	}

	list(index = 0): string[] {
		return this.parse('list', index, readList);
	}

	boolean(index = 0): boolean {
		return this.parse('boolean', index, readBoolean);
	}

	number(index = 0): number {
		return this.parse('number', index, (value, label) => {
			const { minValue, maxValue, numberPrecision } = this.#field.typeOptions ?? {};
			const range = { min: minValue, max: maxValue, whole: numberPrecision === 0 };
			return readNumber(this.isSet ? value : this.#field.default, label, range);
		});
	}

	choice<T extends string>(index = 0): T {
		return this.parse('choice', index, (value, label) => {
			const options = (this.#field.options ?? []).filter((option) => 'value' in option);
			const choices = options.map((option) => option.value as T);
			const names = options.map((option) => option.name);
			return readChoice(value, label, choices, names);
		});
	}
}

export interface Parameters {
	/** A top-level field. */
	field(field: INodeProperties): Parameter;
	/** A field inside a collection. */
	option(field: INodeProperties, collection?: string): Parameter;
}

/** The names in an expression that only reads a field, as dragging the field into a parameter writes it. */
function fieldSteps(raw: unknown): string[] | undefined {
	const match = typeof raw === 'string' && /^=\{\{ *\$json((?:\.[a-z]\w*)+) *\}\}$/i.exec(raw);
	return match ? match[1]!.slice(1).split('.') : undefined;
}

/** Spares n8n's isolate, which takes 0.4 ms an item. Anything but an own text, number or flag is left to n8n. */
function plainValue(json: unknown, steps: string[] | undefined): unknown {
	const value = steps?.reduce(
		(from, name) => (isObject(from) && Object.hasOwn(from, name) ? from[name] : undefined),
		json,
	);
	return isScalar(value) ? value : undefined;
}

export function parametersOf(context: IExecuteFunctions | ITriggerFunctions): Parameters {
	const perItem = 'getExecuteData' in context;
	const saved = (perItem ? context.getExecuteData().node : context.getNode()).parameters;
	const known = new Map<INodeProperties, Parameter>();
	const at = (name: string, field: INodeProperties) =>
		known.getOrInsertComputed(field, () => {
			// A name that can be picked from a list is saved beside the way it was entered.
			const path = isResourceLocatorValue(get(saved, name)) ? `${name}.value` : name;
			const steps = fieldSteps(get(saved, path));
			const evaluate: Evaluate = (index) =>
				perItem
					? (plainValue(context.getInputData()[index]?.json, steps) ??
						context.getNodeParameter(path, index, null))
					: context.getNodeParameter(path, null);
			return new Parameter(field, get(saved, path), evaluate);
		});
	return {
		field: (field) => at(field.name, field),
		option: (field, collection = 'options') => at(`${collection}.${field.name}`, field),
	};
}
