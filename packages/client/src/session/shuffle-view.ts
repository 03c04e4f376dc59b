import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';
import { groupBy } from '#common/collections';
import { ShoalError } from '#common/errors';
import type {
  Endpoint,
  Layout,
  Location,
  ShuffleShape,
  VerifyReply,
  WatchShuffleReply,
} from '#common/protocol/messages';
import { distance } from '#common/runtime/place';
import { coalesce, ignore } from '#common/runtime/waiting';
import type { PinnedWinners } from '../read/pinned-winners.ts';
import type { Session } from './session.ts';
import { Winners } from './winners.ts';

const POLL_MS = 10_000;
const GLANCE_MS = 1000;
/** A verification reads the shuffle back. */
const VERIFY_WORK_MS = 6 * 3600_000;
const REPORT_EVERY_MS = 10_000;

/** What this process knows of one shuffle, kept up to date from the master by calls that its users share. */
export class ShuffleView {
  readonly session: Session;
  readonly shape: ShuffleShape;
  readonly winners = new Winners();
  /** Recent sets of winners, so that each read does not build its own. */
  readonly pinned = new LRUCache<string, PinnedWinners>({ max: 16 });
  maps: number | undefined;
  generation = 0;
  layoutVersion = 0;
  /** Resolves when the view is at least as new as the moment of the call. */
  readonly refresh = coalesce(() => this.#watch(0));
  /** Like `refresh`, but it does not wait for a master that is away. */
  readonly glance = coalesce(async () => {
    const options = { signal: this.#closed.signal, timeoutMs: GLANCE_MS };
    await this.#takeNews((request) => this.session.master.callOnce('WatchShuffle', request, options)).catch(
      ignore,
    );
  });
  readonly #closed = new AbortController();
  #locations = new Map<number, Location[]>();
  #rack = '';
  #polling: Promise<void> | undefined;
  /** For each range that a writer is waiting on, the last epoch that is no good. */
  readonly #toRevive = new Map<number, number>();
  readonly #revivedAt = new Map<number, number>();
  readonly #reportedAt = new Map<number, number>();
  readonly #reviveAll = coalesce(() => this.#reviveNow());

  constructor(session: Session, shape: ShuffleShape) {
    this.session = session;
    this.shape = shape;
    setMaxListeners(0, this.#closed.signal);
  }

  /** In epoch order. */
  locationsOf(range: number): readonly Location[] {
    return this.#locations.get(range) ?? [];
  }

  learnLayout(layout: Layout | null): void {
    if (!layout || layout.version < this.layoutVersion) return;
    this.layoutVersion = layout.version;
    this.#locations = groupBy(layout.locations, ({ range }) => range);
    const { place } = this.session;
    const isNeighbour = (copy: Endpoint): boolean => copy.rack !== '' && distance(copy, place) === 0;
    this.#rack =
      place.rack || (layout.locations.flatMap(({ copies }) => copies).find(isNeighbour)?.rack ?? '');
  }

  /** A location's copies in the order for a reader. */
  nearestFirst({ copies }: Location): Endpoint[] {
    const place = { ...this.session.place, rack: this.#rack };
    return copies.toSorted((a, b) => distance(a, place) - distance(b, place));
  }

  /** Whether to try its Unix socket. */
  isLocal(endpoint: Endpoint): boolean {
    return this.shape.affinity?.locality === 'node' && distance(endpoint, this.session.place) === 0;
  }

  /** Resolves when a map has committed or the shuffle is sealed, or after a while. */
  awaitNews(): Promise<void> {
    return (this.#polling ??= this.#watch(POLL_MS).finally(() => (this.#polling = undefined)));
  }

  /** Where to push, if a location after `failedEpoch` is known and there is nothing against it. */
  writable(range: number, failedEpoch: number): Location | undefined {
    const newest = this.locationsOf(range).at(-1);
    return newest && newest.epoch > failedEpoch && !newest.sealed && !this.#isSuspect(newest)
      ? newest
      : undefined;
  }

  /** All ranges that writers ask for meanwhile go into one call. */
  revive(range: number, failedEpoch: number): Promise<void> {
    this.#toRevive.set(range, Math.max(failedEpoch, this.#toRevive.get(range) ?? 0));
    return this.#reviveAll();
  }

  verify(ranges: number[], signal: AbortSignal): Promise<VerifyReply> {
    return this.session.master.call(
      'Verify',
      { shuffle: this.shape.id, ranges },
      { signal, workMs: VERIFY_WORK_MS },
    );
  }

  /** Has a damaged copy found and healed, while the read goes on with another. */
  reportDamage(range: number): void {
    const { clock, master } = this.session;
    if (clock.now() - (this.#reportedAt.get(range) ?? -Infinity) < REPORT_EVERY_MS) return;
    this.#reportedAt.set(range, clock.now());
    // The master carries on after the call's deadline.
    const options = { signal: this.#closed.signal, timeoutMs: GLANCE_MS };
    master.callOnce('Verify', { shuffle: this.shape.id, ranges: [range] }, options).catch(ignore);
  }

  close(): void {
    this.#closed.abort(new ShoalError('CLOSED', `shuffle ${this.shape.id} is closed`));
  }

  #watch(waitMs: number): Promise<void> {
    const options = { signal: this.#closed.signal, workMs: waitMs };
    return this.#takeNews((request) =>
      this.session.master.call('WatchShuffle', { ...request, waitMs }, options),
    );
  }

  async #takeNews(ask: (request: object) => Promise<WatchShuffleReply>): Promise<void> {
    for (let more = true; more;) {
      const { layoutVersion, winners, maps } = this;
      const winnersFrom = winners.length;
      const reply = await ask({
        shuffle: this.shape.id,
        winnersFrom,
        layoutVersion,
        sealed: maps !== undefined,
        avoid: this.#avoided(),
      });
      this.learnLayout(reply.layout);
      winners.extend(winnersFrom, reply.winners);
      this.maps ??= reply.maps;
      more = reply.more;
      // The generation must not run ahead of the winners that raised it.
      if (!more) this.generation = Math.max(this.generation, reply.generation);
    }
  }

  #avoided(): string[] {
    return this.session.avoided.workers(() =>
      [...this.#locations.values()].flat().flatMap(({ copies }) => copies),
    );
  }

  /** One of its workers has failed this client since the master was last asked. */
  #isSuspect({ range, copies }: Location): boolean {
    const askedAt = this.#revivedAt.get(range) ?? -Infinity;
    return copies.some((copy) => (this.session.avoided.since(copy) ?? -Infinity) > askedAt);
  }

  async #reviveNow(): Promise<void> {
    const { master, clock } = this.session;
    const failed = [...this.#toRevive]
      .filter(([range, epoch]) => !this.writable(range, epoch))
      .map(([range, epoch]) => {
        const newest = this.locationsOf(range).at(-1);
        return { range, epoch: newest && this.#isSuspect(newest) ? newest.epoch : epoch };
      });
    this.#toRevive.clear();
    if (failed.length === 0) return;
    const request = { shuffle: this.shape.id, failed, avoid: this.#avoided() };
    this.learnLayout(await master.call('Revive', request, { signal: this.#closed.signal }));
    for (const { range } of failed) this.#revivedAt.set(range, clock.now());
  }
}
