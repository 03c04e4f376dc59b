// `npm run bench:flink`. It fetches Flink, and runs the suite where nothing else can be reached.
import { NEWEST } from '../../test/flink/support/installation.ts';
import { runOnLoopback } from '../../test/flink/support/loopback.ts';

await runOnLoopback([NEWEST], [...process.execArgv, 'bench/flink/suite.ts', ...process.argv.slice(2)]);
