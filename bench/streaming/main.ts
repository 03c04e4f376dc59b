// `npm run bench:streaming`: how soon a follower hears, what a window costs, a soak, and `shoal sort`.
import { runSuite } from '../runner/run.ts';
import { follow } from './follow.ts';
import { sort } from './sort.ts';
import { soak, windows } from './windows.ts';

await runSuite('streaming', { follow, windows, soak, sort }, 3);
