// A thread that ends the process when the seed in `workerData` has not moved for 10 s.
import { writeSync } from 'node:fs';
import { workerData } from 'node:worker_threads';

let seen = -1;
setInterval(() => {
  if (workerData[0] === seen) {
    writeSync(2, `seed ${seen} hangs\n`);
    process.kill(process.pid, 'SIGKILL');
  }
  seen = workerData[0];
}, 10_000);
