// `npm run bench:sharing`: a small job beside a flood, and the cost of TLS. Each is a ratio within one run.
import { runMeasures } from '../measures.ts';
import { MEASURES } from './measures.ts';

await runMeasures('sharing', MEASURES, 7);
