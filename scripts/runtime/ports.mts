import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server } from 'node:net';

export const HOST = '127.0.0.1';

const handedOut = new Set<number>();

/** Listens on loopback, and returns the port. */
export async function listen(server: Server, port = 0) {
	await once(server.listen(port, HOST), 'listening');
	return (server.address() as AddressInfo).port;
}

export async function isFree(port: number) {
	const server = createServer();
	try {
		await listen(server, port);
	} catch {
		return false;
	}
	await once(server.close(), 'close');
	return true;
}

/**
 * A free port below the range that the system gives to outgoing connections, one of which could
 * otherwise take it while its server is starting or restarting.
 */
export async function freePort() {
	for (;;) {
		const port = randomInt(15_000, 32_000);
		if (handedOut.has(port)) continue;
		handedOut.add(port);
		if (await isFree(port)) return port;
	}
}

export async function accepts(port: number) {
	const socket = connect(port, HOST);
	try {
		await once(socket, 'connect');
		return true;
	} catch {
		return false;
	} finally {
		socket.destroy();
	}
}
