import { hash } from 'node:crypto';

/** A number from 0 up to 1 that depends only on the seed and on what it is about. */
export const chance = (seed: number, ...about: Array<string | number>) =>
	hash('sha256', `${seed} ${about.join(' ')}`, 'buffer').readUInt32BE() / 2 ** 32;

/** A repeatable sequence of random choices. */
export class Random {
	readonly #seed: number;
	readonly #name: string;
	#count = 0;

	constructor(seed: number, name: string) {
		this.#seed = seed;
		this.#name = name;
	}

	nextFloat(): number {
		return chance(this.#seed, this.#name, this.#count++);
	}

	nextBoolean(probability = 0.5): boolean {
		return this.nextFloat() < probability;
	}

	nextInteger(min: number, max: number): number {
		return min + Math.floor(this.nextFloat() * (max - min + 1));
	}

	pickOne<const T>(choices: readonly T[]): T {
		return choices[this.nextInteger(0, choices.length - 1)]!;
	}
}
