import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { collectDefaultMetrics, Gauge, type Registry } from 'prom-client';
import { confDirectory, fileEntries } from '#common/settings/entries';
import { VERSION } from '../installation.ts';
import type { DaemonRole } from './supervision.ts';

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

/** Prometheus is the only sink, and is always on. Any other line of `metrics.properties` gets a warning. */
export function sinkWarnings(role: DaemonRole): string[] {
  const directory = confDirectory(process.env);
  const file = directory && join(directory, 'metrics.properties');
  if (!file || !existsSync(file)) return [];
  const otherRole = role === 'master' ? 'worker.' : 'master.';
  return fileEntries(file)
    .filter(
      ({ name }) => !name.startsWith(otherRole) && !/^[^.]+\.sink\.prometheusServlet\.class$/i.test(name),
    )
    .map(({ name }) => `${file}: ${name} has no effect: this release serves only Prometheus, at /metrics`);
}
