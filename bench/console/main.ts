// `npm run bench:console`. It needs `chromium` on the PATH.
import { runSuite } from '../runner/run.ts';
import { history } from './history.ts';
import { partitions } from './partitions.ts';
import { workers } from './workers.ts';

await runSuite('console', { workers, partitions, history }, 5);
