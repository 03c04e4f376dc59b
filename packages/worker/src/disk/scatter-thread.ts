import { closeSync, openSync, readSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { shortRead } from './disk.ts';
import type { ScatterJob, ScatterOutcome } from './scatter-reader.ts';

function read({ path, memory, pieces }: ScatterJob): void {
  const target = new Uint8Array(memory);
  const descriptor = openSync(path, 'r');
  try {
    for (let at = 0; at < pieces.length; at += 3) {
      const length = pieces[at + 2]!;
      for (let done = 0; done < length;) {
        const position = pieces[at]! + done;
        const moved = readSync(descriptor, target, pieces[at + 1]! + done, length - done, position);
        if (moved === 0) throw shortRead(path, position);
        done += moved;
      }
    }
  } finally {
    closeSync(descriptor);
  }
}

parentPort!.on('message', (job: ScatterJob) => {
  const { fsRead } = process.resourceUsage();
  let failure: ScatterOutcome['failure'];
  try {
    read(job);
  } catch (error) {
    // An error loses its code on the way to another thread.
    const { message, code } = error as NodeJS.ErrnoException;
    failure = { message, code };
  }
  const cached = process.resourceUsage().fsRead === fsRead;
  parentPort!.postMessage({ failure, cached } satisfies ScatterOutcome);
});
