import { collectDefaultMetrics, Gauge, type Registry } from 'prom-client';
import { VERSION } from '../../installation.ts';
import type { DaemonRole } from '../supervision.ts';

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
