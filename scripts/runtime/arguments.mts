/** The value of the command-line option `name`, which must be an integer from `min` to `max`. */
export function parseInteger(name: string, text: string, min: number, max: number) {
	const value = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
	if (value >= min && value <= max) return value;
	throw new Error(`--${name} takes a whole number from ${min} to ${max}, not "${text}"`);
}
