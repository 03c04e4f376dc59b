import { eventsOf } from './events.js';
import { serveWindows } from './task.js';

serveWindows(async (counts, source, window) => {
  const writer = counts.writer(source, { combine: (a, b) => a + b });
  for (const key of eventsOf(source, window)) if (!writer.write(key, 1)) await writer.drain();
  await writer.commit();
  return {};
});
