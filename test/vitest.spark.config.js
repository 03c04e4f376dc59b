import { defineConfig } from 'vitest/config';
import system from './vitest.system.config.js';

/** Every Spark test, on every supported version. */
export default defineConfig({
  ...system,
  test: {
    ...system.test,
    maxWorkers: 1,
    include: ['test/spark/**/*.test.ts'],
    env: { SHOAL_SPARK_TIER: 'full' },
  },
});
