import { partitionsOf } from '#common/protocol/ids';
import type { CopyStatus, LocationStatus } from '#common/protocol/messages';
import type { ShuffleReport, ShuffleStatus } from '#common/protocol/messages';
import { objectKey } from '#common/remote/object-names';
import type { Repairer } from '../healing/repairer.ts';
import type { Quotas } from '../quotas/quotas.ts';
import { isWritten, type LocationState, type ShuffleState } from '../state/entities.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import { stateOf } from '../workers/worker-facts.ts';
import type { MeasureParts } from './ask-copies.ts';
import { measurePartitions } from './partition-sizes.ts';
import type { Risks } from './risks.ts';
import { skewOf } from './skew.ts';

export interface ReportParts extends MeasureParts {
  readonly tier: TierHealth;
  readonly quotas: Quotas;
  readonly repairer: Repairer;
  readonly risks: Risks;
}

/** Describes shuffles to operators. */
export class ShuffleReports {
  readonly #parts: ReportParts;

  constructor(parts: ReportParts) {
    this.#parts = parts;
  }

  status(shuffle: ShuffleState): ShuffleStatus {
    const { id, name = '', partitions, copies } = shuffle.shape;
    const { record } = shuffle.application;
    const lostMaps = shuffle.winners.lostMaps().length;
    const risk = this.#parts.risks.of(shuffle);
    return {
      id,
      name,
      origin: shuffle.origin,
      application: record.key,
      applicationId: record.id,
      applicationName: record.name,
      applicationOrigin: record.origin,
      user: record.user,
      partitions,
      copies,
      lostMaps,
      risk,
      state: risk.state === 'lost' ? 'damaged' : isWritten(shuffle) ? 'written' : 'writing',
      maps: shuffle.maps,
      finishedMaps: Math.max(shuffle.winners.committed, shuffle.finishedMaps),
      storedBytes: this.#parts.quotas.bytesOf(shuffle),
      remoteBytes: shuffle.objectBytes,
    };
  }

  async report(shuffle: ShuffleState): Promise<ShuffleReport> {
    const measured = await measurePartitions(this.#parts, shuffle);
    const locations = shuffle.locations.flat();
    return {
      shuffle: this.status(shuffle),
      locations: locations.length,
      locationsShort: locations.filter((location) => this.#parts.repairer.needsRepair(location)).length,
      ...skewOf(measured),
    };
  }

  locations(shuffle: ShuffleState): LocationStatus[] {
    const { repairer } = this.#parts;
    return shuffle.locations.flat().map((location) => {
      const { range, epoch, sealed, stores } = location;
      const short = repairer.needsRepair(location);
      return {
        range,
        epoch,
        sealed,
        short,
        partitions: partitionsOf(shuffle.shape, range),
        problem: (short && repairer.blockedBy(location)) || '',
        copies: [...stores.map((store) => this.#copy(store)), ...this.#object(location)],
      };
    });
  }

  #copy(store: string): CopyStatus {
    const { tracker } = this.#parts;
    const worker = tracker.lastOwnerOf(store);
    if (!worker) return { worker: '', address: '', directory: '', state: 'lost' };
    const { path, health } = worker.report(store);
    const state = worker.session && health !== 'healthy' ? health : stateOf(tracker, worker);
    return { worker: worker.id, address: worker.name, directory: path, state };
  }

  #object({ shuffle, object }: LocationState): CopyStatus[] {
    const address = this.#parts.tier.name ?? '';
    return object
      ? [{ worker: '', address, directory: objectKey(shuffle.shape.id, object), state: 'stored' }]
      : [];
  }
}
