import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import base from '../vitest.config.js';

/** Suites that need programs besides Node. They fail when one is missing. */
export default defineConfig({
  ...base,
  root: fileURLToPath(new URL('..', import.meta.url)),
  test: {
    ...base.test,
    include: ['test/{system,ha,spark}/**/*.test.ts'],
    exclude: [],
    // Many of them mostly wait, for timeouts to pass.
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
