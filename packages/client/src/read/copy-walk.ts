import { formatAddress } from '#common/address';
import { ConnectionError, type DataConnection } from '#common/data/data-connection';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type { CopyKey, Endpoint, Location } from '#common/protocol/messages';
import { abortable, checkAborted, seconds, sleep } from '#common/runtime/waiting';
import type { ShuffleView } from '../session/shuffle-view.ts';
import type { PinnedWinners } from './pinned-winners.ts';

const FIRST_PAUSE_MS = 50;
const MAX_PAUSE_MS = 1000;
/** A verification reads the range back, so it is repeated for at most about this share of the time. */
const VERIFY_SHARE = 1 / 5;

/** What the parts of one read share. */
export interface Reading {
  readonly view: ShuffleView;
  readonly pinned: PinnedWinners;
  readonly signal: AbortSignal;
  readonly borrow?: boolean | undefined;
}

/** A copy to try. */
export interface Source {
  readonly key: CopyKey;
  readonly endpoint: Endpoint;
  readonly connection: DataConnection;
}

/**
 * Offers the copies of one range, in epoch order, again and again, until its user has all that it needs and
 * leaves. When a pass adds nothing it looks wider, and in the end asks the master, who alone can declare a loss.
 */
export class CopyWalk {
  readonly #reading: Reading;
  readonly #range: number;
  #advanced = false;
  #failed = false;
  #problem = 'its copies lack part of it';

  constructor(reading: Reading, range: number) {
    this.#reading = reading;
    this.#range = range;
  }

  /** The current source has added something. */
  advanced({ endpoint }: Source): void {
    this.#reading.view.session.avoided.forgive(endpoint);
    this.#advanced = true;
  }

  /** The current source has failed. Throws what no other copy would mend. */
  failed({ endpoint }: Source, error: unknown): void {
    const { view, pinned, signal } = this.#reading;
    checkAborted(signal);
    if (!hasCode(error, 'UNAVAILABLE', 'TIMEOUT', 'NOT_FOUND', 'CONFLICT', 'CLOSED', 'INTERNAL')) throw error;
    this.#failed = true;
    pinned.resendTo(endpoint);
    if (error instanceof ConnectionError) {
      // A connection that broke after serving may only have been idle for too long.
      if (error.silent || !(this.#advanced || error.afterStall)) view.session.avoided.add(endpoint);
      this.#problem = error.message;
    } else {
      this.#problem = `worker ${formatAddress({ host: endpoint.host, port: endpoint.pushPort })}: ${messageOf(error)}`;
    }
  }

  /** Gives one copy of each epoch that has one worth trying: the `preferred` store, or else the nearest. */
  oneOfEach(preferred: ReadonlyMap<number, string>): Source[] {
    const { layout, session } = this.#reading.view;
    return layout.locationsOf(this.#range).flatMap((location) => {
      const usable = layout
        .nearestFirst(location)
        .filter((copy) => session.avoided.since(copy) === undefined);
      const endpoint = usable.find(({ store }) => store === preferred.get(location.epoch)) ?? usable[0];
      return endpoint ? this.#sourceOf(location, endpoint) : [];
    });
  }

  async *sources(): AsyncGenerator<Source, never> {
    const { view, pinned, signal } = this.#reading;
    let stall: Stall | undefined;
    for (;;) {
      if ((yield* this.#pass('first')) || (yield* this.#pass('all'))) {
        stall = undefined;
        continue;
      }
      const layoutVersion = view.layout.version;
      await abortable(view.tryRefresh(), signal);
      pinned.checkStanding();
      if (view.layout.version !== layoutVersion && !stall) {
        stall = this.#newStall();
        continue;
      }
      stall = (yield* this.#lastResort()) ? undefined : await this.#consultMaster(stall ?? this.#newStall());
    }
  }

  /** Tries the copies that are not avoided: all, or for each location the first that answers. */
  *#pass(reach: 'first' | 'all'): Generator<Source, boolean> {
    const { view } = this.#reading;
    let added = false;
    for (const location of view.layout.locationsOf(this.#range)) {
      for (const endpoint of view.layout.nearestFirst(location)) {
        if (view.session.avoided.since(endpoint) !== undefined) continue;
        const { advanced, failed } = yield* this.#offer(location, endpoint);
        added ||= advanced;
        if (reach === 'first' && !failed) break;
      }
    }
    return added;
  }

  /** Tries every copy until one adds something. The worker that failed last is the likeliest to cost a timeout. */
  *#lastResort(): Generator<Source, boolean> {
    const { view } = this.#reading;
    const { avoided } = view.session;
    const candidates = view.layout
      .locationsOf(this.#range)
      .flatMap((location) =>
        location.copies.map((endpoint) => ({ location, endpoint, at: avoided.since(endpoint) ?? -1 })),
      )
      .sort((a, b) => a.at - b.at);
    const unreachable = new Set<string>();
    for (const { location, endpoint, at } of candidates) {
      if (unreachable.has(endpoint.worker)) continue;
      if ((yield* this.#offer(location, endpoint)).advanced) return true;
      if ((avoided.since(endpoint) ?? -1) > at) unreachable.add(endpoint.worker);
    }
    return false;
  }

  *#offer(location: Location, endpoint: Endpoint): Generator<Source, { advanced: boolean; failed: boolean }> {
    this.#advanced = this.#failed = false;
    yield this.#sourceOf(location, endpoint);
    return { advanced: this.#advanced, failed: this.#failed };
  }

  #sourceOf({ epoch }: Location, endpoint: Endpoint): Source {
    const { shape, session, layout } = this.#reading.view;
    return {
      key: { shuffle: shape.id, range: this.#range, epoch, store: endpoint.store },
      endpoint,
      connection: session.connections.forFetch(endpoint, this.#range, layout.isLocal(endpoint)),
    };
  }

  #newStall(): Stall {
    const { clock, settings } = this.#reading.view.session;
    const now = clock.now();
    return {
      since: now,
      deadline: now + settings['fetch.chunk.timeout'],
      verifyAt: now,
      pauseMs: FIRST_PAUSE_MS,
    };
  }

  async #consultMaster(stall: Stall): Promise<Stall> {
    const { view, pinned, signal } = this.#reading;
    const { clock, settings } = view.session;
    let { deadline, verifyAt } = stall;
    const askedAt = clock.now();
    if (askedAt >= verifyAt || askedAt >= deadline) {
      const { waitingFor, patienceMs } = await view.damage.verify([this.#range], signal);
      await abortable(view.refresh(), signal);
      pinned.checkStanding();
      const tookMs = clock.now() - askedAt;
      verifyAt = clock.now() + Math.max(MAX_PAUSE_MS, tookMs / VERIFY_SHARE);
      // The master waits for a worker until it is lost, and so does the reader. Otherwise only its own time counts.
      const patientUntil = Math.min(clock.now(), stall.since + patienceMs) + settings['fetch.chunk.timeout'];
      if (waitingFor.length > 0) deadline = Math.max(deadline, patientUntil + MAX_PAUSE_MS);
      else if (stall.verifyAt === stall.since) deadline += tookMs;
      if (askedAt >= deadline) {
        const stuck = `a read of shuffle ${view.shape.id} has made no progress in ${seconds(askedAt - stall.since)}`;
        throw new ShoalError(
          'UNAVAILABLE',
          `${stuck} (rss.fetch.chunk.timeout): ${waitingFor[0] ?? this.#problem}`,
        );
      }
    }
    await sleep(clock, stall.pauseMs, signal);
    return { since: stall.since, deadline, verifyAt, pauseMs: Math.min(stall.pauseMs * 2, MAX_PAUSE_MS) };
  }
}

/** A time in which no copy has added anything. */
interface Stall {
  readonly since: number;
  readonly deadline: number;
  readonly verifyAt: number;
  readonly pauseMs: number;
}
