import { defineConfig } from 'vitest/config';
import system from './vitest.system.config.js';

const smoke = process.env.SHOAL_ENGINE_TIER === 'smoke';

/** Only `npm run test:flink` should use this, since it keeps Flink off the network. */
export default defineConfig({
  ...system,
  test: {
    ...system.test,
    maxWorkers: 1,
    include: [smoke ? 'test/flink/killed-processes.test.ts' : 'test/flink/**/*.test.ts'],
  },
});
