// Preloaded into a worker: kill -9 as it opens a second segment, which is halfway through its recovery.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { open } = fs;
const opened = new Set();
fs.open = (path, ...rest) => {
  if (String(path).endsWith('.segment') && opened.add(path).size === 2) process.kill(process.pid, 'SIGKILL');
  return open(path, ...rest);
};
syncBuiltinESMExports();
