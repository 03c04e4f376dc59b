// Loaded into a worker. Its further I/O threads stop for as long as the file STALL_FILE exists.
import { existsSync } from 'node:fs';
import { workerData } from 'node:worker_threads';

if (workerData?.incarnation) {
  setInterval(() => {
    while (existsSync(process.env.STALL_FILE))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }, 20).unref();
}
