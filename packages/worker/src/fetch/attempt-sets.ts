import { LRUCache } from 'lru-cache';
import { ShoalError } from '#common/errors';
import { AttemptIds } from '#common/protocol/attempt-ids';
import { ATTEMPT_BYTES, digestOf } from '#common/protocol/ids';
import { checkInteger, MAX_MAPS } from '#common/protocol/limits';
import { type AttemptSet, required } from '#common/protocol/messages';
import { type Copy, FewAttempts } from '../storage/index.ts';

/** Nothing says when a set's shuffle has gone, so a stream of tiny shuffles leaves this many behind. */
const MAX_SETS = 1024;
/** A set is few beside a copy that has this many times as many attempts. */
const FEW_FACTOR = 16;

/** Keeps the sets of attempts that readers have sent, so that they can name them by digest afterwards. */
export class AttemptSets {
  readonly #sets = new LRUCache<string, AttemptIds>({
    max: MAX_SETS,
    maxSize: 2 * MAX_MAPS + MAX_SETS,
    sizeCalculation: ({ size }) => size + 1,
  });

  resolve(field: AttemptSet | null): AttemptIds {
    const { digest, attempts } = required(field, 'attempts');
    const known = this.#sets.get(digest);
    if (known) return known;
    if (!attempts)
      throw new ShoalError('CONFLICT', 'this worker does not know the set of attempts: send it whole');
    checkInteger('the number of attempts', attempts.length / ATTEMPT_BYTES, 0, MAX_MAPS);
    if (digestOf(attempts) !== digest) {
      throw new ShoalError('INVALID_ARGUMENT', 'a set of attempts does not match its digest');
    }
    const set = AttemptIds.of(attempts);
    this.#sets.set(digest, set);
    return set;
  }
}

/** Gives the set's attempts if they are few beside the copy's, as in a read of some maps, or one that follows. */
export function fewOf({ attempts, streams }: Copy, set: AttemptIds): FewAttempts | undefined {
  if (set.size * FEW_FACTOR >= streams.count) return undefined;
  const numbers = Array.from({ length: set.size }, (_, index) => attempts.findFrom(set, index));
  return new FewAttempts(
    numbers.filter((attempt) => attempt >= 0),
    attempts,
  );
}
