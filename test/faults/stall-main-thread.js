// On SIGUSR2, blocks the main thread until the file that STALL_FILE names is gone.
import { existsSync, writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) {
  process.on('SIGUSR2', () => {
    writeFileSync(process.env.STALL_FILE, '');
    while (existsSync(process.env.STALL_FILE))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  });
}
