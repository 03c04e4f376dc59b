import { ShoalError, toFailure } from '#common/errors';
import { Codec } from '#common/protocol/batch';
import { checkAttempt, rangeCount } from '#common/protocol/ids';
import {
  checkInteger,
  checkName,
  MAX_FINGERPRINT_BYTES,
  MAX_MAPS,
  MAX_PARTITIONS,
} from '#common/protocol/limits';
import type {
  CommitRequest,
  CommitResultInit,
  CreateShuffleRequest,
  WatchShuffleReplyInit,
  WatchShuffleRequest,
} from '#common/protocol/messages';
import { checkOrigin } from '#common/protocol/origins';
import { columnsOf } from '#common/protocol/winner-columns';
import type { Clock } from '#common/runtime/clock';
import { Wakeup } from '#common/runtime/waiting';
import type { Log } from '../events.ts';
import type { Recorder } from '../history/recorder.ts';
import type { MasterMetrics } from '../metrics.ts';
import { settleAffinity } from '../placement/affinity.ts';
import { rangeSizeFor } from '../placement/placement.ts';
import type { Placer } from '../placement/placer.ts';
import type { Quotas } from '../quotas/quotas.ts';
import type { Catalog } from '../state/catalog.ts';
import type { ShuffleState } from '../state/entities.ts';
import { FIRST_FORMAT } from '../state/keys.ts';
import type { Sweeper } from '../tier/sweeper.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';
import { checkReadable, settleCodec } from './codecs.ts';
import type { Locations } from './locations.ts';

const WINNERS_PER_PAGE = 20_000;
const MAX_WATCH_MS = 30_000;

interface ShuffleParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly placer: Placer;
  readonly locations: Locations;
  readonly quotas: Quotas;
  readonly sweeper: Sweeper | undefined;
  readonly recorder: Recorder;
  readonly metrics: MasterMetrics;
  readonly clock: Clock;
  readonly log: Log;
  /** Gives the newest format of the store that may be written. */
  readonly format: () => number;
}

/** A shuffle's life: creation, commits, the wait for them, and deletion. */
export class Shuffles {
  readonly #parts: ShuffleParts;
  readonly #watchers = new WeakMap<ShuffleState, Wakeup>();

  constructor(parts: ShuffleParts) {
    this.#parts = parts;
  }

  async create(request: CreateShuffleRequest): Promise<ShuffleState> {
    const { catalog, placer, locations, recorder, log } = this.#parts;
    checkCreation(request);
    checkOrigin(request.origin);
    const { application, token, name, partitions, maps, copies, minCopies } = request;
    const affinity = settleAffinity(
      request.affinity,
      placer.usable().map(({ registration }) => registration),
    );
    const owner = catalog.application(application);
    const existing = name === undefined ? owner.tokens.get(token) : owner.named.get(name);
    if (existing) {
      checkReadable(existing.shape, request.features);
      checkSameShape(existing, { ...request, affinity });
      return locations.inTurn(existing, () => catalog.shuffle(existing.shape.id));
    }

    try {
      this.#parts.quotas.checkNewShuffle(owner, request);
    } catch (error) {
      recorder.shuffleRefused(owner);
      throw error;
    }
    const placement = placer.beginFor({ affinity, copies });
    const rangeSize = rangeSizeFor(partitions, placement.stores, maps);
    const codec = settleCodec(request, Math.max(catalog.format, this.#parts.format()) > FIRST_FORMAT);
    const shape = { application, name, partitions, rangeSize, copies, minCopies, codec, affinity };
    const places = Array.from({ length: rangeCount(shape) }, (_, range) =>
      placer.place(placement, shape, range),
    );
    const shuffle = catalog.createShuffle(shape, request);
    recorder.shuffleCreated(shuffle);
    log.debug({ shuffle: shuffle.shape.id, application, partitions, maps }, 'shuffle created');
    await locations.openFirst(shuffle, places);
    return catalog.shuffle(shuffle.shape.id);
  }

  seal(shuffle: ShuffleState, maps: number): void {
    checkInteger('maps', maps, 0, MAX_MAPS);
    this.#parts.catalog.sealShuffle(shuffle, maps);
    this.changed(shuffle);
  }

  commit(shuffle: ShuffleState, request: CommitRequest): boolean {
    if (request.map >= (shuffle.maps ?? MAX_MAPS)) {
      const limit = `${shuffle.maps ?? `at most ${MAX_MAPS}`} maps`;
      throw new ShoalError(
        'INVALID_ARGUMENT',
        `shuffle ${shuffle.shape.id} has ${limit}, so no map ${request.map}`,
      );
    }
    checkAttempt(request.attempt);
    checkName('fingerprint', request.fingerprint, MAX_FINGERPRINT_BYTES);
    const won = this.#parts.catalog.commit(shuffle, request);
    this.#parts.metrics.commits.inc({ outcome: won ? 'won' : 'lost' });
    if (won) this.changed(shuffle);
    return won;
  }

  /** One that is refused does not stop the others. */
  commitMany(shuffle: ShuffleState, requests: readonly CommitRequest[]): CommitResultInit[] {
    const commitAll = (): CommitResultInit[] =>
      requests.map((request) => {
        try {
          return { won: this.commit(shuffle, { ...request, shuffle: shuffle.shape.id }) };
        } catch (error) {
          if (!(error instanceof ShoalError)) throw error;
          return { failure: toFailure(error) };
        }
      });
    return this.#parts.format() > FIRST_FORMAT
      ? this.#parts.catalog.inOneRun(shuffle, commitAll)
      : commitAll();
  }

  reportProgress(shuffle: ShuffleState, finishedMaps: number): void {
    checkInteger('finished maps', finishedMaps, 0, shuffle.maps ?? MAX_MAPS);
    this.#parts.catalog.setProgress(shuffle, finishedMaps);
    this.#parts.recorder.progressed(shuffle);
  }

  /** Winners and locations come from one moment, so the locations hold all that the winners wrote. */
  async watch(request: WatchShuffleRequest, signal: AbortSignal): Promise<WatchShuffleReplyInit> {
    const { catalog, locations, clock } = this.#parts;
    const shuffle = catalog.shuffle(request.shuffle);
    const { entries } = shuffle.winners;
    const hasChanged = (): boolean =>
      shuffle.deleted ||
      entries.length > request.winnersFrom ||
      (shuffle.maps !== undefined && !request.sealed);
    if (request.waitMs > 0) {
      let wakeup = this.#watchers.get(shuffle);
      if (!wakeup) this.#watchers.set(shuffle, (wakeup = new Wakeup(clock)));
      await wakeup.until(hasChanged, Math.min(request.waitMs, MAX_WATCH_MS), signal);
      catalog.shuffle(request.shuffle);
    }
    const end = request.winnersFrom + WINNERS_PER_PAGE;
    const winners = entries.slice(request.winnersFrom, end);
    return {
      ...(request.columns ? { columns: columnsOf(winners) } : { winners }),
      more: entries.length > end,
      maps: shuffle.maps,
      generation: shuffle.generation,
      layout: request.layoutVersion === locations.versionOf(shuffle) ? null : locations.layout(shuffle),
    };
  }

  changed(shuffle: ShuffleState): void {
    this.#watchers.get(shuffle)?.notify();
    this.#parts.recorder.progressed(shuffle);
  }

  delete(shuffle: ShuffleState): void {
    const { catalog, tracker, sweeper, recorder } = this.#parts;
    const stores = shuffle.locations.flat().flatMap((location) => location.stores);
    catalog.deleteShuffle(shuffle);
    sweeper?.deleted(shuffle);
    recorder.shuffleEnded(shuffle, () => {
      // Any worker may have read its objects.
      for (const worker of shuffle.objects.size > 0
        ? tracker.all()
        : new Set(stores.map((store) => tracker.ownerOf(store)))) {
        worker?.session?.tell({ deleteShuffle: { shuffle: shuffle.shape.id } });
      }
    });
    this.changed(shuffle);
  }
}

function checkCreation({
  token,
  name,
  partitions,
  maps,
  copies,
  minCopies,
  codec,
}: CreateShuffleRequest): void {
  checkName('token', token);
  if (name !== undefined) checkName("a shuffle's name", name);
  checkInteger('partitions', partitions, 1, MAX_PARTITIONS);
  if (maps !== undefined) checkInteger('maps', maps, 0, MAX_MAPS);
  checkInteger('copies', copies, 1, 2);
  checkInteger('the least number of copies', minCopies, 1, copies);
  checkInteger('codec', codec, Codec.none, Codec.lz4);
}

/** A request that leaves out the maps matches a shuffle that has been sealed since. */
function checkSameShape({ shape, maps }: ShuffleState, request: CreateShuffleRequest): void {
  const [tags, wanted] = [shape, request].map(({ affinity }) => JSON.stringify(affinity?.tags ?? []));
  // A caller that names none only wants to find it.
  if (wanted !== '[]' && wanted !== tags)
    throw new ShoalError(
      'CONFLICT',
      `shuffle ${JSON.stringify(shape.name)} exists with the tags ${tags}, not ${wanted}`,
    );
  if (shape.partitions === request.partitions && (request.maps === undefined || request.maps === maps))
    return;
  const describe = (partitions: number, count?: number): string =>
    `${partitions} partitions and ${count ?? 'an open number of'} maps`;
  throw new ShoalError(
    'CONFLICT',
    `shuffle ${JSON.stringify(shape.name)} exists with ${describe(shape.partitions, maps)}, ` +
      `not ${describe(request.partitions, request.maps)}`,
  );
}
