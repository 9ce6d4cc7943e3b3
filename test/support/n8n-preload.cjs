// Loaded into a test n8n, so that nodes which cannot run here otherwise can.
const http = require('node:http');
const https = require('node:https');
const Module = require('node:module');

// The AI Agent node imports sqlite3 for its SQL agent, and an n8n installed without scripts has not built it.
const loadModule = Module._load;
Module._load = (request, ...rest) => (request === 'sqlite3' ? {} : loadModule(request, ...rest));

// App nodes have fixed addresses. Every HTTPS request goes to the mock vendor instead.
https.request = ({ method, path, headers }, callback) =>
	http.request(
		{ host: '127.0.0.1', port: process.env.TEST_VENDOR_PORT, method, path, headers },
		callback,
	);
