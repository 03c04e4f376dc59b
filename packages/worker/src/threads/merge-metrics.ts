import { AggregatorRegistry, type Metric, type Registry } from 'prom-client';
import { coalesce } from '#common/runtime/waiting';
import type { MetricValues } from './io-thread.ts';

/** Shows each of these metrics on the worker's one page, as the sum over its threads. */
export function mergeMetrics(
  declared: MetricValues,
  collect: () => Promise<MetricValues[]>,
  page: Registry,
): void {
  // A scrape asks for all metrics in one tick, so they share one collection.
  const sums = coalesce(async () => AggregatorRegistry.aggregate(await collect()));
  for (const metric of declared) {
    const get = async (): Promise<object> =>
      (await sums()).getSingleMetric(metric.name)?.get() ?? { ...metric, values: [] };
    page.registerMetric({ name: metric.name, get } as unknown as Metric);
  }
}
