import { X509Certificate } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import type {
	ICredentialDataDecryptedObject,
	SSHCredentials,
	SSHTunnelFunctions,
} from 'n8n-workflow';
import { stableId } from '../policy/identifier.ts';
import {
	isBlank,
	plainText,
	readBoolean,
	readChoice,
	readNumber,
	readText,
} from '../policy/input.ts';
import { pemBlocks } from '../policy/pem.ts';
import { Problem } from '../policy/problem.ts';
import { requireNode } from '../policy/runtime.ts';
import type { DatabaseSettings } from '../store/database.ts';

type Fields = ICredentialDataDecryptedObject;

const PORT = { min: 1, max: 65_535, whole: true };
const orElse = (value: unknown, fallback: unknown) => (isBlank(value) ? fallback : value);

function required(value: unknown, label: string): string {
	const text = readText(value, label);
	if (text) return text;
	throw new Problem(
		`'${label}' is empty`,
		`Fill in '${label}' in the Reliability Postgres credential`,
	);
}

const isOn = (value: unknown, label: string) => readBoolean(orElse(value, false), label);

/** Spaces may belong to a password. A line end comes from pasting. */
const passwordOf = (value: Fields[string] | undefined) =>
	`${(value as string | undefined) ?? ''}`.replace(/^[\r\n]+|[\r\n]+$/g, '');

function readHost(value: unknown, label: string): string {
	const typed = required(value, label);
	if (typed.startsWith('/')) return typed;
	const host = plainText(typed).replace(/^\[(.*)\]$/, '$1');
	if (host && !/[\s/@"']|^[^:]*:\d*$|\]:/.test(host)) return host;
	// The text is not quoted, since a connection string holds the password.
	throw new Problem(
		`'${label}' holds more than a host name`,
		`Enter only the name or IP address in '${label}', such as db.example.com. The port and the login have fields of their own.`,
	);
}

function readPrivateKey(value: unknown): string {
	const key = pemBlocks(required(value, 'Private Key')).join('');
	if (key) return key;
	throw new Problem(
		"'Private Key' is not a key in PEM or OpenSSH form",
		'Paste the whole text of the key file, from its -----BEGIN line to its -----END line',
	);
}

function readAuthorities(pasted: string): string[] {
	try {
		const certificates = pemBlocks(pasted).map((pem) => new X509Certificate(pem).toString());
		if (certificates.length > 0) return certificates;
	} catch {
		// Reported below, in the same words as text that holds no certificate.
	}
	throw new Problem(
		"'CA Certificate' is not a certificate",
		'Paste the whole PEM text, from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----',
	);
}

function readSsl(fields: Fields): DatabaseSettings['ssl'] {
	if (isOn(fields.allowUnauthorizedCerts, 'Ignore SSL Issues'))
		return { rejectUnauthorized: false };
	const pasted = readText(fields.caCertificate, 'CA Certificate');
	if (pasted) return { rejectUnauthorized: true, ca: readAuthorities(pasted) };
	const mode = readText(orElse(fields.ssl, 'disable'), 'SSL');
	return !/^(disabled?|false|off)$/i.test(mode) && { rejectUnauthorized: true };
}

function readTunnel(fields: Fields, ssh: SSHTunnelFunctions): DatabaseSettings['tunnel'] {
	const method = orElse(fields.sshAuthenticateWith, 'password');
	const login: SSHCredentials = {
		sshHost: readHost(fields.sshHost, 'SSH Host'),
		sshPort: readNumber(orElse(fields.sshPort, 22), 'SSH Port', PORT),
		sshUser: required(fields.sshUser, 'SSH User'),
		...(readChoice(method, 'SSH Authenticate with', ['password', 'privateKey']) === 'privateKey'
			? {
					sshAuthenticateWith: 'privateKey',
					privateKey: readPrivateKey(fields.privateKey),
					passphrase: passwordOf(fields.passphrase) || undefined,
				}
			: { sshAuthenticateWith: 'password', sshPassword: passwordOf(fields.sshPassword) }),
	};
	return { id: stableId(login), open: tunnelOpener(login, ssh) };
}

/** Asks n8n for its SSH client at every connection, so that a dropped tunnel is opened again. */
function tunnelOpener(login: SSHCredentials, ssh: SSHTunnelFunctions) {
	return async (host: string, port: number): Promise<Duplex> => {
		try {
			const client = await ssh.getSSHClient(login);
			const channel: Duplex = await promisify(client.forwardOut.bind(client))(
				'127.0.0.1',
				0,
				host,
				port,
			);
			// n8n closes a client that it believes idle.
			return channel.on('data', () => ssh.updateLastUsed(client));
		} catch (error) {
			throw new Problem(
				`The SSH tunnel could not be opened: ${(error as Error).message}`,
				"Check the SSH fields of the credential, and that 'Host' and 'Port' can be reached from the SSH server",
				{ temporary: true },
			);
		}
	};
}

/** Reads the Reliability Postgres credential. */
export function readDatabaseSettings(fields: Fields, ssh: SSHTunnelFunctions): DatabaseSettings {
	requireNode();
	const schema = readText(fields.schema, 'Schema') || 'reliability';
	if (Buffer.byteLength(schema) > 63 || schema.includes('\0')) {
		throw new Problem("'Schema' is not a name that Postgres accepts", 'Use at most 63 bytes');
	}
	return {
		host: readHost(fields.host, 'Host'),
		port: readNumber(orElse(fields.port, 5432), 'Port', PORT),
		database: required(fields.database, 'Database'),
		user: required(fields.user, 'User'),
		password: passwordOf(fields.password),
		ssl: readSsl(fields),
		schema,
		maxConnections: readNumber(orElse(fields.maxConnections, 5), 'Maximum Number of Connections', {
			min: 1,
			max: 1000,
			whole: true,
		}),
		...(isOn(fields.sshTunnel, 'SSH Tunnel') && { tunnel: readTunnel(fields, ssh) }),
	};
}
