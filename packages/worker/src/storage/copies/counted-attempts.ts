import { Column } from '../column.ts';
import type { Attempts } from './attempts.ts';
import type { Streams } from './streams.ts';

/**
 * Knows which attempts count in one copy's sizes and quotas. Only one attempt of a map can win, and a worker is never
 * told which, nor that a task has died. So it counts one that has finished, and else the largest. A retry then costs
 * nothing until it has outgrown the attempt before it.
 */
export class CountedAttempts {
  sizeBytes = 0;
  /** The version rises when another attempt of some map comes to count, which outdates sums by partition. */
  version = 0;
  readonly #attempts: Attempts;
  readonly #streams: Streams;
  /** Each map has here the number of the attempt that counts, plus one. */
  readonly #counted = new Column();

  constructor(attempts: Attempts, streams: Streams) {
    this.#attempts = attempts;
    this.#streams = streams;
  }

  /** The first attempt of a map counts even before it has pushed, when its number is still -1. */
  includes(map: number, attempt: number): boolean {
    const counted = this.#counted.get(map) - 1;
    return counted < 0 || counted === attempt;
  }

  /** Gives how much of a push of `sizeBytes` would count. */
  costOf(map: number, attempt: number, sizeBytes: number): number {
    if (this.includes(map, attempt)) return sizeBytes;
    const [streams, counted] = [this.#streams, this.#counted.get(map) - 1];
    if (streams.hasManifest(counted)) return 0;
    return Math.max(0, streams.sizeOf(attempt) + sizeBytes - streams.sizeOf(counted));
  }

  /** The attempt's stream has just grown by this much. */
  grew(attempt: number, sizeBytes: number): void {
    const map = this.#attempts.mapOf(attempt);
    const counted = this.#counted.get(map) - 1;
    if (this.includes(map, attempt)) {
      this.#counted.set(map, attempt + 1);
      this.sizeBytes += sizeBytes;
    } else if (this.#outranks(attempt, counted)) this.#replace(map, counted, attempt);
  }

  /** The attempt is discarded, and its stream is about to be removed. */
  discarded(attempt: number): void {
    const map = this.#attempts.mapOf(attempt);
    if (!this.includes(map, attempt)) return;
    let best = -1;
    for (const other of this.#attempts.atMap(map))
      if (this.#streams.lengthOf(other) > 0 && (best < 0 || this.#outranks(other, best))) best = other;
    this.#replace(map, attempt, best);
  }

  clear(): void {
    this.#counted.clear();
  }

  #replace(map: number, counted: number, next: number): void {
    this.sizeBytes += this.#streams.sizeOf(next) - this.#streams.sizeOf(counted);
    this.version++;
    this.#counted.set(map, next + 1);
  }

  #outranks(one: number, other: number): boolean {
    const streams = this.#streams;
    if (streams.hasManifest(one) !== streams.hasManifest(other)) return streams.hasManifest(one);
    return streams.sizeOf(one) > streams.sizeOf(other);
  }
}
