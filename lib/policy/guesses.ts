const FREE_GUESSES = 5;
const LONGEST_PAUSE_MS = 60_000;
const MEMORY_MS = 15 * 60_000;
const MAX_SENDERS = 10_000;
const EVERYONE_ELSE = '';

interface Misses {
	count: number;
	lastAt: number;
	lastGuess: string;
}

/** Wrong passwords by sender. After five, each one doubles the pause before the next is looked at. */
export class Guesses {
	/** In the order of their last miss. */
	readonly #misses = new Map<string, Misses>();

	waitMs(sender: string, now: number): number {
		const misses = this.#misses.get(this.#placeOf(sender, now));
		if (!misses || misses.count < FREE_GUESSES) return 0;
		const pause = Math.min(1000 * 2 ** (misses.count - FREE_GUESSES), LONGEST_PAUSE_MS);
		return Math.max(0, misses.lastAt + pause - now);
	}

	/** `guess` is a digest. A monitor that repeats an old password learns nothing, so it counts once. */
	miss(sender: string, guess: string, now: number): void {
		const place = this.#placeOf(sender, now);
		const before = this.#misses.get(place);
		if (before?.lastGuess === guess) return;
		this.#misses.delete(place);
		this.#misses.set(place, { count: (before?.count ?? 0) + 1, lastAt: now, lastGuess: guess });
	}

	/** When memory is full, new senders share one record, so that many addresses buy no more guesses. */
	#placeOf(sender: string, now: number): string {
		for (const [place, { lastAt }] of this.#misses) {
			if (now - lastAt < MEMORY_MS) break;
			this.#misses.delete(place);
		}
		return this.#misses.has(sender) || this.#misses.size < MAX_SENDERS ? sender : EVERYONE_ELSE;
	}
}
