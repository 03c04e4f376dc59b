// `npm run test:mapreduce` and `npm run test:tez`.
import { spawnSync } from 'node:child_process';
import { ROOT } from '../support/cache.ts';
import { onLoopbackOnly } from '../support/namespaces.ts';
import { FULL, HADOOP_VERSIONS, HIVE_VERSION, libraries, TEZ_VERSION } from './support/libraries.ts';

const [engine, ...args] = process.argv.slice(2);
for (const version of HADOOP_VERSIONS) await libraries('hadoop', version);
if (engine === 'tez') await libraries('tez', TEZ_VERSION);
if (engine === 'tez' && FULL) await libraries('hive', HIVE_VERSION);

const vitest = ['npx', 'vitest', 'run', '--config', 'test/vitest.hadoop.config.js'];
const [program, ...rest] = onLoopbackOnly([...vitest, '--dir', `test/hadoop/${engine}`, ...args]);
process.exitCode = spawnSync(program!, rest, { cwd: ROOT, stdio: 'inherit' }).status ?? 1;
