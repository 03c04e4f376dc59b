import { sum } from '#common/collections';
import type { Meter } from '#common/metrics';
import type { Catalog } from '../state/catalog.ts';
import type { TierHealth } from './tier-health.ts';

export function gaugeTier(meter: Meter, { shuffles }: Catalog, tier: TierHealth): void {
  meter.gauge('remote_bytes', 'Bytes of live shuffles in the object store.', () =>
    sum(shuffles.values(), ({ objectBytes }) => objectBytes),
  );
  meter.gauge('remote_objects', 'Objects of live shuffles.', () =>
    sum(shuffles.values(), ({ objects }) => objects.size),
  );
  meter.gauge('remote_failing', '1 while the tier is on and no data can move to its store.', () =>
    Number(tier.problem !== undefined),
  );
}
