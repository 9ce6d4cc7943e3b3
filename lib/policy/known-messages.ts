export type FailureClass = 'transient' | 'unknown' | 'permanent';
export type Verdict = readonly [FailureClass, reason: string];

/** Most nodes report only n8n's stock sentence for a status code, without the code itself. */
export const STATUS_SENTENCES: ReadonlyArray<readonly [string, number]> = [
	['Bad request - please check your parameters', 400],
	['Authorization failed - please check your credentials', 401],
	['Payment required - perhaps check your payment details', 402],
	['Forbidden - perhaps check your credentials', 403],
	['The resource you are requesting could not be found', 404],
	['Method not allowed - please check you are using the right HTTP method', 405],
	['The service is receiving too many requests from you', 429],
	['The service was not able to process your request', 500],
	['Bad gateway - the service failed to handle your request', 502],
	['Service unavailable - try again later', 503],
	['Gateway timed out - perhaps try again later', 504],
];

/** A proxy answers 503 also when the request reached the service and the answer was lost. */
export const LOST_UPSTREAM =
	/upstream (connect error|reset|request timeout|prematurely)|reset before headers|connection (termination|reset)|first byte timeout|backend read error/i;

/** Failures without a status code. The first match counts, so doubt comes before certainty. */
export const KNOWN_MESSAGES: ReadonlyArray<readonly [RegExp, ...Verdict]> = [
	// n8n evaluates a node's expressions before it sends the request.
	[
		/^(Node '.*' hasn't been executed|Referenced node does(n't| not) exist|Paired item data for)/m,
		'permanent',
		'invalid_request',
	],
	[/\bconnect ETIMEDOUT\b|UND_ERR_CONNECT_TIMEOUT/, 'transient', 'unreachable'],
	[/timed? ?out|ETIMEDOUT|ECONNABORTED|connection was aborted/i, 'unknown', 'timeout'],
	[
		/ECONNRESET|EPIPE|socket hang up|closed unexpectedly|connection terminated/i,
		'unknown',
		'connection_reset',
	],
	[
		/^aborted$|invalid JSON in response|response body is not valid/im,
		'unknown',
		'unreadable_response',
	],
	[/did not finish, possible out-of-memory|execution was cancelled/i, 'unknown', 'crashed'],
	[/ECONNREFUSED|refused the connection|connection refused/i, 'transient', 'connection_refused'],
	[
		/ENOTFOUND|EAI_AGAIN|DNS server|connection cannot be established|host not found/i,
		'transient',
		'dns',
	],
	[/E(HOST|NET)UNREACH|host is unreachable/i, 'transient', 'unreachable'],
	[/deadlock|could not serialize access|^Process \d+ waits for/im, 'transient', 'deadlock'],
	[
		/too many (clients|connections)|database system is (starting|shutting)/i,
		'transient',
		'unavailable',
	],
	[/rate.?limit|too many requests|spacing your requests/i, 'transient', 'rate_limited'],
	[/violates [\w -]+ constraint|^Key \(.*\) already exists/im, 'permanent', 'constraint'],
	[
		/authentication failed|invalid.(api.key|credentials?|auth)|credentials not found|permission denied/i,
		'permanent',
		'credentials',
	],
	[/self.signed certificate|certificate has expired|unable to verify/i, 'permanent', 'certificate'],
	[
		/request is invalid|field is not valid JSON|syntax error|invalid input syntax|unsupported Unicode escape|validation (error|failed)|^invalid URL/im,
		'permanent',
		'invalid_request',
	],
	[/\bdeclined\b|_declined|insufficient.funds/i, 'permanent', 'rejected'],
];
