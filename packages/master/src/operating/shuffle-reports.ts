import { ShoalError } from '#common/errors';
import { partitionsOf } from '#common/protocol/ids';
import type { Paging } from '#common/protocol/listing';
import type { CopyStatus, ListPartitionsReply, LocationStatus } from '#common/protocol/messages';
import type { ShuffleReport, ShuffleStatus } from '#common/protocol/messages';
import { objectKey } from '#common/remote/object-names';
import { coalesce } from '#common/runtime/waiting';
import { stateOf } from '../cluster-status.ts';
import type { Repairer } from '../healing/repairer.ts';
import type { Quotas } from '../quotas/quotas.ts';
import { isWritten, type LocationState, type ShuffleState } from '../state/entities.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import { bySize, type Measured, type MeasureParts, measurePartitions, skewOf } from './partition-sizes.ts';

const MAX_PARTITIONS_LISTED = 10_000;

export interface ReportParts extends MeasureParts {
  readonly tier: TierHealth;
  readonly quotas: Quotas;
  readonly repairer: Repairer;
}

/** Describes shuffles to operators. */
export class ShuffleReports {
  readonly #parts: ReportParts;
  readonly #measurers = new WeakMap<ShuffleState, () => Promise<Measured>>();

  constructor(parts: ReportParts) {
    this.#parts = parts;
  }

  status(shuffle: ShuffleState): ShuffleStatus {
    const { id, name = '', partitions, copies } = shuffle.shape;
    const { record } = shuffle.application;
    const lostMaps = shuffle.winners.lostMaps().length;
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
      state: lostMaps > 0 ? 'damaged' : isWritten(shuffle) ? 'written' : 'writing',
      maps: shuffle.maps,
      finishedMaps: Math.max(shuffle.winners.committed, shuffle.finishedMaps),
      storedBytes: this.#parts.quotas.bytesOf(shuffle),
      remoteBytes: shuffle.objectBytes,
    };
  }

  async report(shuffle: ShuffleState): Promise<ShuffleReport> {
    const { bytes, silentLocations } = await this.#measure(shuffle);
    const locations = shuffle.locations.flat();
    return {
      shuffle: this.status(shuffle),
      locations: locations.length,
      locationsShort: locations.filter((location) => this.#parts.repairer.needsRepair(location)).length,
      silentLocations,
      ...skewOf(bytes),
    };
  }

  async partitions(shuffle: ShuffleState, paging: Paging): Promise<ListPartitionsReply> {
    const { offset, sort, descending, search } = paging;
    if (search || !['', 'partition', 'bytes'].includes(sort))
      throw new ShoalError(
        'INVALID_ARGUMENT',
        'partitions cannot be searched, and are sorted by partition or bytes',
      );
    const limit = Math.min(paging.limit || Infinity, MAX_PARTITIONS_LISTED);
    const { bytes, silentLocations } = await this.#measure(shuffle);
    const total = bytes.length;
    const partitions =
      sort === 'bytes'
        ? bySize(bytes, offset, limit, descending)
        : Array.from({ length: Math.max(0, Math.min(limit, total - offset)) }, (_, index) => {
            const partition = descending ? total - 1 - offset - index : offset + index;
            return { partition, bytes: bytes[partition]! };
          });
    return { partitions, total, silentLocations };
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

  #measure(shuffle: ShuffleState): Promise<Measured> {
    let measure = this.#measurers.get(shuffle);
    if (!measure)
      this.#measurers.set(shuffle, (measure = coalesce(() => measurePartitions(this.#parts, shuffle))));
    return measure();
  }
}
