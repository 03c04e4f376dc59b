import { existsSync, readFileSync } from 'node:fs';
import { collectDefaultMetrics, Gauge, type Registry } from 'prom-client';
import type { DaemonRole, ProcessReading } from '#common/daemon';
import { VERSION } from '#common/installation';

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

/** CPU, memory, garbage collection and event-loop lag. */
export function registerProcessMetrics(registry: Registry, role: DaemonRole): void {
  collectDefaultMetrics({ register: registry });
  // Gauges that end in `_total` fail promtool, and each has a twin by type.
  for (const kind of ['handles', 'requests', 'resources'])
    registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  new Gauge({
    name: 'shoal_build_info',
    help: 'Always 1, with the role and version of the daemon as labels.',
    labelNames: ['role', 'version'],
    registers: [registry],
  }).set({ role, version: VERSION }, 1);
}
