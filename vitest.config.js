import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  ssr: { resolve: { conditions: ['shoal-source', 'node'] } },
  test: {
    include: ['{packages/*/test,bench/test,test}/**/*.test.ts'],
    exclude: ['test/{system,ha,spark,flink,hadoop}/**'],
    // Many tests start whole clusters, so more files at once would only compete for memory.
    maxWorkers: Math.min(Math.max(availableParallelism(), 2), 4),
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
  },
});
