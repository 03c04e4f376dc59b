import { formatTable } from '../../packages/cli/src/admin/table.ts';
import { median, percentile } from '../measures.ts';

/** The last row is the baseline. */
export function latencyTable(samples: Record<string, number[]>): string {
  const baseline = median(Object.values(samples).at(-1)!);
  const rows = Object.entries(samples).map(([name, times]) => [
    name,
    ...[median(times), percentile(times, 99)].map((ms) => ms.toFixed(2)),
    (median(times) / baseline).toFixed(0),
  ]);
  return formatTable(['MILLISECONDS', 'MEDIAN', '99TH', 'ROUND TRIPS'], rows);
}
