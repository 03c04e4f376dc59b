import { serveWindows } from './task.js';

serveWindows(async (counts, partition) => {
  const totals = new Map();
  for await (const [key, count] of counts.read(partition, { follow: true }))
    totals.set(key, (totals.get(key) ?? 0) + count);
  return Object.fromEntries(totals);
});
