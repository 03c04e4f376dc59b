// `npm run test:flink`. Its arguments go to vitest.
import { runOnLoopback } from './support/loopback.ts';
import { SMOKE, VERSIONS } from './support/installation.ts';
import { prepareTpch } from './support/tpch.ts';

if (!SMOKE) await prepareTpch();
const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/vitest.flink.config.js'];
await runOnLoopback(VERSIONS, [...vitest, ...process.argv.slice(2)]);
