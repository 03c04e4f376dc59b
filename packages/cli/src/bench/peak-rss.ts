import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { KIB } from '#common/protocol/limits';

const SAMPLE_INTERVAL_MS = 200;

/**
 * Runs `work`, and gives the peak resident bytes of a process. Linux keeps the exact peak since the process
 * started. Elsewhere it is sampled, which can miss a short one.
 */
export async function peakRssBytes(pid: number, work: () => Promise<unknown>): Promise<number> {
  if (process.platform === 'linux') {
    await work();
    const status = await readFile(`/proc/${pid}/status`, 'utf8');
    return Number(/^VmHWM:\s*(\d+) kB$/m.exec(status)?.[1]) * KIB;
  }
  const finished = work().then(() => true);
  let peakBytes = 0;
  for (let done = false; !done;) {
    done = await Promise.race([finished, sleep(SAMPLE_INTERVAL_MS, false)]);
    const { stdout } = await promisify(execFile)('ps', ['-o', 'rss=', '-p', String(pid)]);
    peakBytes = Math.max(peakBytes, Number(stdout) * KIB);
  }
  return peakBytes;
}
