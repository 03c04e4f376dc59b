import { defineConfig } from 'vitest/config';
import system from './vitest.system.config.js';

/** The tests of MapReduce or Tez. `hadoop/main.ts` names their folder, and runs them with no network but loopback. */
export default defineConfig({
  ...system,
  test: { ...system.test, maxWorkers: 1, include: ['**/*.test.ts'], reporters: ['verbose'] },
});
