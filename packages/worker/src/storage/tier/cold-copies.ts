import { MAX_OBJECT_COPIES, OBJECT_BYTES } from '#common/protocol/limits';
import type { Copy } from '../copies/copy.ts';
import type { StoredShuffle } from '../stored-shuffle.ts';

/** The master takes the first that it can, since some may be under repair. */
const CHOICES = 4;

/** Gives the copies for a store's next object, and a few other choices: of the shuffle unused for longest, the oldest. */
export function coldCopies(shuffles: Iterable<StoredShuffle>): Copy[][] {
  const choices: Copy[][] = [];
  for (const shuffle of [...shuffles].sort((a, b) => a.usedAt - b.usedAt)) {
    let [choice, sizeBytes]: [Copy[], number] = [[], 0];
    const filled = shuffle.copies().filter(({ partitions, streams }) => partitions && streams.batches > 0);
    for (const [index, copy] of filled.entries()) {
      choice.push(copy);
      sizeBytes += copy.streams.sizeBytes;
      if (sizeBytes < OBJECT_BYTES && choice.length < MAX_OBJECT_COPIES && index < filled.length - 1)
        continue;
      if (choices.push(choice) === CHOICES) return choices;
      [choice, sizeBytes] = [[], 0];
    }
  }
  return choices;
}
