import { AggregatorRegistry, type Counter, type Metric, type Registry } from 'prom-client';
import type { Meter, Stopwatch } from '#common/metrics';
import { coalesce } from '#common/runtime/waiting';

export type MetricValues = Awaited<ReturnType<Registry['getMetricsAsJSON']>>;

export interface WorkerMetrics {
  readonly pushes: Stopwatch;
  readonly poolWaits: Stopwatch & { readonly seconds: () => number };
  readonly flushes: Stopwatch;
  readonly chunks: Stopwatch;
  readonly diskReads: Stopwatch;
  readonly pushedBytes: Counter<'copy'>;
  readonly refusals: Counter<'reason'>;
  readonly forwardedBytes: Counter;
  readonly flushedBytes: Counter;
  readonly fetchedBytes: Counter;
  readonly zeroCopyBytes: Counter;
  readonly diskReadBytes: Counter;
  readonly diskExtents: Counter;
  readonly pulledBytes: Counter;
  readonly uploadedBytes: Counter;
  readonly downloadedBytes: Counter;
  readonly damagedBatches: Counter;
  readonly scrubbedBytes: Counter;
}

export function workerMetrics(meter: Meter): WorkerMetrics {
  const refusals = meter.counter('push_refusals_total', 'Sections not stored. Busy is back-pressure.', [
    'reason',
  ]);
  const pushedBytes = meter.counter('pushed_bytes_total', 'Bytes taken, as first or second copy.', ['copy']);
  refusals.inc({ reason: 'busy' }, 0);
  for (const copy of ['first', 'second']) pushedBytes.inc({ copy }, 0);
  return {
    pushes: meter.stopwatch('push_seconds', "Time from a push's header to its reply, replication included."),
    poolWaits: meter.timeTotal('pool_wait_seconds', 'Back-pressure: time for which a push waited for room.'),
    flushes: meter.stopwatch('flush_seconds', 'Time to write one block.'),
    chunks: meter.stopwatch('chunk_seconds', 'Time to read and send one chunk.'),
    diskReads: meter.stopwatch('disk_read_seconds', 'Time to read from one segment, queueing included.'),
    pushedBytes,
    refusals,
    forwardedBytes: meter.counter('forwarded_bytes_total', 'Bytes sent on to second copies.'),
    flushedBytes: meter.counter('flushed_bytes_total', 'Bytes of batches written to segments.'),
    fetchedBytes: meter.counter('fetched_bytes_total', 'Bytes sent to readers.'),
    zeroCopyBytes: meter.counter(
      'zero_copy_bytes_total',
      'Those of them that the kernel sent straight from its page cache.',
    ),
    diskReadBytes: meter.counter('disk_read_bytes_total', 'Bytes read from segments.'),
    diskExtents: meter.counter(
      'disk_extents_total',
      'Contiguous runs read from segments. A disk seeks for each.',
    ),
    pulledBytes: meter.counter(
      'pulled_bytes_total',
      'Bytes taken from other copies, to repair or move them.',
    ),
    uploadedBytes: meter.counter('uploaded_bytes_total', 'Bytes of the objects written to the object store.'),
    downloadedBytes: meter.counter('downloaded_bytes_total', 'Bytes read from the object store.'),
    scrubbedBytes: meter.counter('scrubbed_bytes_total', 'Bytes that the background scrub has read back.'),
    damagedBatches: meter.counter('damaged_batches_total', 'Stored batches found to be damaged or gone.'),
  };
}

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
