import { parseArgs } from 'node:util';
import { runJob } from 'shoal';

const files = { type: 'string', multiple: true };
const { master, left, right } = parseArgs({
  options: { master: { type: 'string' }, left: files, right: files },
}).values;
if (!left || !right)
  throw new Error('usage: coordinator.js [--master ADDRESS] --left FILE... --right FILE...');

await runJob({
  input: [...new Set([...left, ...right])],
  *map(row, { file }) {
    if (row === '') return;
    const [key, ...columns] = row.split('\t');
    if (left.includes(file)) yield [key, { left: columns }];
    if (right.includes(file)) yield [key, { right: columns }];
  },
  *reduce(key, rows) {
    const rightRows = rows.filter((row) => row.right);
    for (const one of rows.filter((row) => row.left))
      for (const other of rightRows) yield [key, ...one.left, ...other.right].join('\t');
  },
  name: 'join',
  master,
});
