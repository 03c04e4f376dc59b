import { closeSync, openSync, readSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import type { ScatterJob, ScatterOutcome } from './scatter-reader.ts';

function read({ path, memory, pieces }: ScatterJob): boolean {
  const target = new Uint8Array(memory);
  const descriptor = openSync(path, 'r');
  try {
    for (let at = 0; at < pieces.length; at += 3) {
      const length = pieces[at + 2]!;
      if (readSync(descriptor, target, pieces[at + 1]!, length, pieces[at]!) < length) return false;
    }
    return true;
  } finally {
    closeSync(descriptor);
  }
}

parentPort!.on('message', (job: ScatterJob) => {
  const { fsRead } = process.resourceUsage();
  let whole = false;
  try {
    whole = read(job);
  } catch {
    // The caller reads again, and gets the error with its code.
  }
  const cached = process.resourceUsage().fsRead === fsRead;
  parentPort!.postMessage({ whole, cached } satisfies ScatterOutcome);
});
