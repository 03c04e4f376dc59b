import { parseArgs } from 'node:util';
import { runJob } from 'shoal';

const options = { master: { type: 'string' }, job: { type: 'string' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });

await runJob({
  input: positionals,
  *map(line) {
    for (const [word] of line.toLowerCase().matchAll(/[\p{L}\p{M}\p{N}]+/gu)) yield [word, 1];
  },
  combine: (a, b) => a + b,
  reduce: (word, [count]) => `${word}\t${count}`,
  name: 'word-count',
  master: values.master,
  id: values.job,
});
