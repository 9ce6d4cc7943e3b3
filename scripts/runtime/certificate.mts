import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, scratchFolder } from './children.mts';
import { program } from './programs.mts';

/** A new private CA, and a server certificate and key that it signed, all as PEM text. */
export async function createCertificate(names = 'DNS:localhost,IP:127.0.0.1') {
	const cwd = scratchFolder('tls');
	const openssl = await program('openssl');
	const request = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1';
	const create = (args: string) => run(openssl, `${request} ${args}`.split(' '), { cwd });
	await create('-subj /CN=test-ca -keyout ca.key -out ca.pem');
	await create(
		`-subj /CN=test-server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=${names} -addext basicConstraints=CA:FALSE`,
	);
	const read = (file: string) => readFileSync(join(cwd, file), 'utf8');
	return { ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') };
}
