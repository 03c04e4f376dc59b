// `npm run test:mapreduce` and `npm run test:tez`.
import { runNodeOnLoopbackOnly } from '../support/namespaces.ts';
import { FULL, HADOOP_VERSIONS, HIVE_VERSION, libraries, TEZ_VERSION } from './support/libraries.ts';

const [engine, ...args] = process.argv.slice(2);
for (const version of HADOOP_VERSIONS) await libraries('hadoop', version);
if (engine === 'tez') await libraries('tez', TEZ_VERSION);
if (engine === 'tez' && FULL) await libraries('hive', HIVE_VERSION);

const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/vitest.hadoop.config.js'];
runNodeOnLoopbackOnly([...vitest, '--dir', `test/hadoop/${engine}`, ...args]);
