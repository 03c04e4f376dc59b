// `npm run bench:console`. It needs `chromium` on the PATH.
import { runSuite } from '../runner/run.ts';
import { workers } from './workers.ts';

await runSuite('console', { workers }, 5);
