export const SIGNING_SECRET = `whsec_${btoa('a secret for the benchmark alone')}`;

/** The item that HTTP Request makes of a 503. */
export const unavailable = () => ({
	error: { name: 'AxiosError', message: '503 - ""', status: 503 },
});
