import { expect, test } from 'vitest';
import { requireNode } from '../../lib/policy/runtime.ts';

test('an older Node.js is named as the cause', () => {
	expect(() => requireNode('24.16.0')).toThrow('needs Node.js 26, and n8n runs on 24.16.0');
	expect(() => requireNode('27.0.0')).not.toThrow();
});
