import { Duplex } from 'node:stream';

export type OpenChannel = (host: string, port: number) => Promise<Duplex>;

/** An SSH channel with the few socket methods that pg calls, so that no local port is opened. */
export class TunnelSocket extends Duplex {
	readonly #open: OpenChannel;
	#channel?: Duplex;

	constructor(open: OpenChannel) {
		super({ allowHalfOpen: false });
		this.#open = open;
	}

	connect(port: number, host: string): void {
		this.#open(host, port).then(
			(channel) => {
				channel.on('error', (error) => this.destroy(error));
				if (this.destroyed) return void channel.destroy();
				this.#channel = channel;
				channel.on('data', (chunk) => this.push(chunk) || channel.pause());
				channel.on('end', () => this.push(null));
				channel.on('close', () => this.push(null));
				this.emit('connect');
			},
			(error: Error) => this.destroy(error),
		);
	}

	override _read(): void {
		this.#channel?.resume();
	}

	override _write(chunk: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
		if (this.#channel) this.#channel.write(chunk, done);
		else done(new Error('Connection terminated'));
	}

	override _final(done: () => void): void {
		done();
		this.destroy();
	}

	override _destroy(error: Error | null, done: (error: Error | null) => void): void {
		this.#channel?.destroy();
		done(error);
	}

	// n8n owns the real socket, so these have nothing to set.
	setNoDelay(): void {}
	setKeepAlive(): void {}
	ref(): void {}
	unref(): void {}
}
