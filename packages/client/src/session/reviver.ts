import type { Location } from '#common/protocol/messages';
import { coalesce } from '#common/runtime/waiting';
import type { Session } from './session.ts';
import type { ShuffleLayout } from './shuffle-layout.ts';

/** Tells one shuffle's writers where to push, and gets new locations for the ranges that have failed them. */
export class Reviver {
  readonly #session: Session;
  readonly #shuffle: string;
  readonly #layout: ShuffleLayout;
  readonly #signal: AbortSignal;
  /** Each range that a writer waits on has here the last epoch that is no good. */
  readonly #toRevive = new Map<number, number>();
  readonly #revivedAt = new Map<number, number>();
  readonly #reviveAll = coalesce(() => this.#reviveNow());

  constructor(session: Session, shuffle: string, layout: ShuffleLayout, signal: AbortSignal) {
    this.#session = session;
    this.#shuffle = shuffle;
    this.#layout = layout;
    this.#signal = signal;
  }

  /** Gives the newest location, if it comes after `failedEpoch` and there is nothing against it. */
  writable(range: number, failedEpoch: number): Location | undefined {
    const newest = this.#layout.locationsOf(range).at(-1);
    return newest && newest.epoch > failedEpoch && !newest.sealed && !this.#isSuspect(newest)
      ? newest
      : undefined;
  }

  /** All ranges that writers ask for meanwhile go into one call. */
  revive(range: number, failedEpoch: number): Promise<void> {
    this.#toRevive.set(range, Math.max(failedEpoch, this.#toRevive.get(range) ?? 0));
    return this.#reviveAll();
  }

  /** Says whether one of its workers has failed this client since the master was last asked. */
  #isSuspect({ range, copies }: Location): boolean {
    const askedAt = this.#revivedAt.get(range) ?? -Infinity;
    return copies.some((copy) => (this.#session.avoided.since(copy) ?? -Infinity) > askedAt);
  }

  async #reviveNow(): Promise<void> {
    const { master, clock, avoided } = this.#session;
    const failed = [...this.#toRevive]
      .filter(([range, epoch]) => !this.writable(range, epoch))
      .map(([range, epoch]) => {
        const newest = this.#layout.locationsOf(range).at(-1);
        return { range, epoch: newest && this.#isSuspect(newest) ? newest.epoch : epoch };
      });
    this.#toRevive.clear();
    if (failed.length === 0) return;
    const request = { shuffle: this.#shuffle, failed, avoid: avoided.workers(this.#layout) };
    this.#layout.update(await master.call('Revive', request, { signal: this.#signal }));
    for (const { range } of failed) this.#revivedAt.set(range, clock.now());
  }
}
