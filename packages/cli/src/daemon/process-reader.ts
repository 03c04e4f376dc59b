import { existsSync, readFileSync } from 'node:fs';
import type { ProcessReading } from '#common/daemon';
import { VERSION } from '../installation.ts';

const LIMITS = '/proc/self/limits';

/** This process's limit on open files, or 0 where the system does not say. */
export function descriptorLimit(): number {
  return existsSync(LIMITS)
    ? Number(/^Max open files +(\d+)/m.exec(readFileSync(LIMITS, 'utf8'))?.[1] ?? 0)
    : 0;
}

export function processReader(httpPort: () => number): () => ProcessReading {
  const maxDescriptors = descriptorLimit();
  return () => {
    const { user, system } = process.cpuUsage();
    return {
      version: VERSION,
      httpPort: httpPort(),
      maxDescriptors,
      memoryBytes: residentBytes(),
      cpuSeconds: (user + system) / 1e6,
      busySeconds: performance.eventLoopUtilization().active / 1000,
    };
  };
}

/** Reading it opens a file, which must not end a worker that has run out of descriptors. */
function residentBytes(): number {
  try {
    return process.memoryUsage.rss();
  } catch {
    return 0;
  }
}
