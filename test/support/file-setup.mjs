import { afterAll } from 'vitest';
import { fileCleanup } from './file-cleanup.mjs';

afterAll(() => fileCleanup.disposeAsync());
