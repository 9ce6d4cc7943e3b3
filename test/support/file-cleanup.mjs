/** Disposed when the current test file ends. Unlike `afterAll`, it can be added to from anywhere. */
export const fileCleanup = new AsyncDisposableStack();
