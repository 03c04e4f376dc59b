import pLimit from 'p-limit';
import { AttemptIds } from '#common/protocol/attempt-ids';
import { holdingsFrom, visitHoldings } from '#common/protocol/holdings';
import { ATTEMPT_BYTES } from '#common/protocol/ids';
import type { Winner } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';
import { type CopyInventory, findMissing } from '../healing/find-missing.ts';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { LONG_COMMAND_MS } from '../workers/worker-session.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';

const SHUFFLES_AT_ONCE = 4;
/** A shuffle is surveyed again after this many times as long as its last survey took. */
const REST_FACTOR = 10;
const LEAST_REST_MS = 1000;
const MAX_REST_MS = 30_000;

export interface SurveyParts {
  readonly tracker: WorkerTracker;
  readonly servers: ObjectServers;
  readonly clock: Clock;
}

/** What a shuffle cannot do without, of the locations whose copies are all gone. */
export interface Loss {
  readonly winners: ReadonlySet<Winner>;
  /** An engine that chooses its own winners lacks at least this many maps. */
  readonly unnamed: number;
}

interface Survey {
  readonly gone: ReadonlySet<LocationState>;
  readonly version: string;
  /** It is undefined if a copy that may have the data did not answer, or if nothing says which data counts. */
  readonly loss: Loss | undefined;
  readonly restsUntil: number;
}

/**
 * Finds the maps that a reader would miss. Unlike the verifier it declares nothing, so that a worker that returns
 * before a reader has asked costs no rerun.
 */
export class LossSurvey {
  readonly #parts: SurveyParts;
  readonly #surveys = new WeakMap<ShuffleState, Survey>();
  readonly #pending = new Set<ShuffleState>();
  readonly #inTurn = pLimit(SHUFFLES_AT_ONCE);

  constructor(parts: SurveyParts) {
    this.#parts = parts;
  }

  /** Gives the last finding about just these locations, if there is one, and renews it in the background. */
  of(shuffle: ShuffleState, gone: readonly LocationState[]): Loss | undefined {
    const last = this.#surveys.get(shuffle);
    const fits = last?.gone.size === gone.length && gone.every((location) => last.gone.has(location));
    const isCurrent = fits && last.loss && last.version === versionOf(shuffle);
    const rests = fits && this.#parts.clock.now() < last.restsUntil;
    if (!isCurrent && !rests && !this.#pending.has(shuffle)) {
      this.#pending.add(shuffle);
      this.#inTurn(() => this.#survey(shuffle, new Set(gone)))
        .finally(() => this.#pending.delete(shuffle))
        .catch(ignore);
    }
    return fits ? last.loss : undefined;
  }

  async #survey(shuffle: ShuffleState, gone: ReadonlySet<LocationState>): Promise<void> {
    const { clock } = this.#parts;
    const [startedAt, version] = [clock.now(), versionOf(shuffle)];
    const loss = await this.#findLoss(shuffle, gone);
    const restMs = Math.max(LEAST_REST_MS, (clock.now() - startedAt) * REST_FACTOR);
    this.#surveys.set(shuffle, {
      gone,
      version,
      loss,
      restsUntil: clock.now() + Math.min(restMs, MAX_REST_MS),
    });
  }

  async #findLoss(shuffle: ShuffleState, gone: ReadonlySet<LocationState>): Promise<Loss | undefined> {
    const standing = new Map(shuffle.winners.standing().map((winner) => [winner.attempt, winner]));
    const finished = shuffle.winners.entries.length === 0 ? shuffle.finishedMaps : 0;
    // Tez never says that maps have finished, and Flink only late, so whatever was pushed may be needed.
    if (shuffle.winners.entries.length + finished === 0 && [...gone].some(mayHoldData)) return undefined;
    const attempts = idsOf(standing.keys());
    const winners = new Set<Winner>();
    let [unnamed, inDoubt] = [0, false];
    for (const range of new Set([...gone].map((location) => location.range))) {
      if (shuffle.deleted || (winners.size === standing.size && unnamed === finished)) break;
      const others = shuffle.locations[range]!.filter((location) => !gone.has(location));
      const copies = await Promise.all(others.flatMap((location) => this.#inventories(location)));
      if (!copies.every((copy) => copy !== undefined)) inDoubt = true;
      else if (finished > 0) unnamed = Math.max(unnamed, finished - wholeAttempts(copies));
      else for (const attempt of findMissing(attempts, copies)) winners.add(standing.get(attempt)!);
    }
    return inDoubt && winners.size + unnamed === 0 ? undefined : { winners, unnamed };
  }

  #inventories(location: LocationState): Promise<CopyInventory | undefined>[] {
    const { tracker, servers } = this.#parts;
    const ask = async (store: string, worker?: KnownWorker): Promise<CopyInventory | undefined> => {
      const inventory = { key: keyOf(location, store), packed: true };
      const reply = await worker?.session?.ask({ inventory }, LONG_COMMAND_MS).catch(ignore);
      if (!reply) return undefined;
      return { epoch: location.epoch, holdings: reply.holdings ?? holdingsFrom(reply.inventory) };
    };
    return [
      ...location.stores
        .filter((store) => !tracker.isWrittenOff(store))
        .map((store) => ask(store, tracker.ownerOf(store))),
      ...(location.object ? [ask(location.object, servers.of(location)[0])] : []),
    ];
  }
}

function versionOf({ changedAt, winners, finishedMaps }: ShuffleState): string {
  return `${changedAt}/${winners.entries.length}/${finishedMaps}`;
}

/** A new master has no report from a worker that was gone before it. */
function mayHoldData({ shuffle, stores }: LocationState): boolean {
  return stores.some((store) => shuffle.usage.get(store)?.bytes !== 0);
}

function idsOf(attempts: Iterable<string>): AttemptIds {
  return AttemptIds.of(Buffer.from([...attempts].join(''), 'hex'));
}

/** Counts the attempts that can be read in full from these copies of one range. */
function wholeAttempts(copies: readonly CopyInventory[]): number {
  const attempts = new Set<string>();
  for (const { holdings } of copies)
    visitHoldings(holdings, (idAt) => {
      attempts.add(Buffer.from(holdings.subarray(idAt, idAt + ATTEMPT_BYTES)).toString('hex'));
    });
  return attempts.size - findMissing(idsOf(attempts), copies).length;
}
