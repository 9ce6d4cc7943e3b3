// Serves an in-memory PGlite on the loopback port given as the argument.
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';
import { HOST } from './ports.mts';

/** Parse, Bind, Describe, Execute, Close and Flush: the messages that a Sync must follow. */
const BEFORE_SYNC = new Set(Buffer.from('PBDECH'));

/**
 * pglite-socket feeds every connection's messages to PGlite's one session, and keeps to one
 * connection only during a transaction. Outside one, it can bind one client's values to another's
 * statement. Calling an unfinished statement a transaction keeps its messages together.
 */
class TurnTakingPGlite extends PGlite {
	#midStatement = false;

	override execProtocolRawStream(...call: Parameters<PGlite['execProtocolRawStream']>) {
		this.#midStatement = BEFORE_SYNC.has(call[0][0]!);
		return super.execProtocolRawStream(...call);
	}

	/** pglite-socket calls this to roll back for a client that has gone. */
	override exec(...call: Parameters<PGlite['exec']>) {
		this.#midStatement = false;
		return super.exec(...call);
	}

	override isInTransaction() {
		return this.#midStatement || super.isInTransaction();
	}
}

const db = new TurnTakingPGlite();
await db.waitReady;
const port = Number(process.argv[2]);
await new PGLiteSocketServer({ db, host: HOST, port, maxConnections: 50 }).start();
