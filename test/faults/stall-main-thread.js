// On SIGURG, blocks the main thread until the file that STALL_FILE names is gone.
import { existsSync, writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) {
  process.on('SIGURG', () => {
    writeFileSync(process.env.STALL_FILE, '');
    while (existsSync(process.env.STALL_FILE))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  });
}
