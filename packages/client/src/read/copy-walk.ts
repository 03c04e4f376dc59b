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
}

/** A copy to try. */
export interface Source {
  readonly key: CopyKey;
  readonly endpoint: Endpoint;
  readonly connection: DataConnection;
}

/** How widely a pass looks: one copy of each location, all that are not avoided, or all. */
type Reach = 'one' | 'trusted' | 'all';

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
  advanced(): void {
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
      if (error.silent || !this.#advanced) view.session.avoided.add(endpoint);
      this.#problem = error.message;
    } else {
      this.#problem = `worker ${formatAddress({ host: endpoint.host, port: endpoint.pushPort })}: ${messageOf(error)}`;
    }
  }

  async *sources(): AsyncGenerator<Source, never> {
    const { view, pinned, signal } = this.#reading;
    let stall: Stall | undefined;
    for (;;) {
      if ((yield* this.#pass('one')) || (yield* this.#pass('trusted'))) {
        stall = undefined;
        continue;
      }
      const { layoutVersion } = view;
      await abortable(view.glance(), signal);
      pinned.checkStanding();
      if (view.layoutVersion !== layoutVersion && !stall) {
        stall = this.#newStall();
        continue;
      }
      stall = (yield* this.#pass('all')) ? undefined : await this.#consultMaster(stall ?? this.#newStall());
    }
  }

  /** Gives true if it added something. */
  *#pass(reach: Reach): Generator<Source, boolean> {
    const { shape, session } = this.#reading.view;
    let added = false;
    for (const location of this.#reading.view.locationsOf(this.#range)) {
      for (const endpoint of this.#copiesOf(location, reach)) {
        const key = { shuffle: shape.id, range: this.#range, epoch: location.epoch, store: endpoint.store };
        this.#advanced = this.#failed = false;
        yield { key, endpoint, connection: session.connections.forFetch(endpoint, this.#range) };
        const { advanced, failed } = this.#outcome();
        added ||= advanced;
        if (reach === 'one' && !failed) break;
      }
    }
    return added;
  }

  #outcome(): { advanced: boolean; failed: boolean } {
    return { advanced: this.#advanced, failed: this.#failed };
  }

  *#copiesOf({ copies }: Location, reach: Reach): Generator<Endpoint> {
    for (const copy of copies) {
      if (reach === 'all' || this.#reading.view.session.avoided.since(copy) === undefined) yield copy;
    }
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
      const { waitingFor, patienceMs } = await view.verify([this.#range], signal);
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
