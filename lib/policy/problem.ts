/** A fault that a user can act on. The message says what happened and the advice what to do. */
export class Problem extends Error {
	readonly advice: string;
	/** True when the same call may work later with nothing changed, as after a lost connection. */
	readonly temporary: boolean;
	/** True when a database write may have committed although its reply did not arrive. */
	readonly mayHaveCommitted: boolean;

	constructor(
		message: string,
		advice: string,
		options: { temporary?: boolean; mayHaveCommitted?: boolean } = {},
	) {
		super(message);
		this.advice = advice;
		this.temporary = options.temporary ?? false;
		this.mayHaveCommitted = options.mayHaveCommitted ?? false;
	}
}
