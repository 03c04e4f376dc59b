import { DataLostError, listMaps, ShoalError } from '#common/errors';
import { AttemptIds } from '#common/protocol/attempt-ids';
import { digestOf } from '#common/protocol/ids';
import type { AttemptSetInit, Endpoint } from '#common/protocol/messages';
import type { ShuffleView } from '../session/shuffle-view.ts';

/** The attempts that a read sticks to: each of its maps' winner when it began. */
export class PinnedWinners {
  readonly maps: readonly number[];
  readonly attempts: AttemptIds;
  readonly #view: ShuffleView;
  readonly #generation: number;
  /** These are the entries of the winner log that the attempts come from. */
  readonly #entries: Uint32Array;
  readonly #digest: string;
  /** The incarnations that have been sent the whole set. */
  readonly #informed = new Set<string>();

  /** Every one of `maps` must have a winner. */
  constructor(view: ShuffleView, maps: readonly number[]) {
    this.maps = maps;
    this.#view = view;
    this.#generation = view.generation;
    this.#entries = Uint32Array.from(maps).map((map) => view.winners.entryOf(map));
    this.attempts = AttemptIds.of(view.winners.attemptsOf(this.#entries));
    this.#digest = digestOf(this.attempts.bytes);
  }

  /** The set as this worker needs it named. */
  nameFor({ incarnation }: Endpoint): AttemptSetInit {
    if (this.#informed.has(incarnation)) return { digest: this.#digest };
    this.#informed.add(incarnation);
    return { digest: this.#digest, attempts: this.attempts.bytes };
  }

  /** The worker never got the set, or has dropped it. */
  resendTo({ incarnation }: Endpoint): void {
    this.#informed.delete(incarnation);
  }

  checkGeneration(): void {
    if (this.#view.generation === this.#generation) return;
    const what = `a lost map of shuffle ${this.#view.shape.id} was replaced by different output during this read`;
    throw new ShoalError('UNAVAILABLE', `${what}: read again from the start`);
  }

  /** Throws if waiting cannot help a read that has fallen short. */
  checkStanding(): void {
    const { winners, shape } = this.#view;
    const changed = this.maps.filter((map, index) => winners.entryOf(map) !== this.#entries[index]);
    if (changed.some((map) => winners.entryOf(map) < 0)) {
      throw new DataLostError(shape.id, winners.lostMaps());
    }
    if (changed.length > 0) {
      const what = `the output of ${listMaps(changed)} of shuffle ${shape.id} was replaced during this read`;
      throw new ShoalError('UNAVAILABLE', `${what}: read again from the start`);
    }
    this.checkGeneration();
  }
}
