import { ATTEMPT_OFFSET, type Batch } from '#common/protocol/batch';
import type { FetchInit } from '#common/protocol/messages';
import { CopyCursor } from './copy-cursor.ts';
import { CopyWalk, type Reading, type Source } from './copy-walk.ts';
import type { Window } from './windows.ts';

/** Each cursor holds a chunk or two. A range with more epochs is read one partition at a time. */
const MAX_MERGED_EPOCHS = 16;

/** Gives every batch of a window once, by partition. With `borrow`, each list is valid until the next is asked for. */
export async function* readWindow(reading: Reading, window: Window): AsyncGenerator<Batch[], void> {
  const { range, counters } = window;
  const { layout } = reading.view;
  /** Each epoch has here the store that last gave what a merge could not. */
  const helpful = new Map<number, string>();
  let [pause, mergeIn] = [1, 0];
  for (let partition = counters.partition; partition !== undefined; partition = counters.partition) {
    const walk = new CopyWalk(reading, range);
    const epochs = layout.locationsOf(range).length;
    if (epochs > 1 && epochs <= MAX_MERGED_EPOCHS && partition + 1 < window.to && mergeIn-- <= 0) {
      yield* fetchFrom(reading, window, walk, walk.oneOfEach(helpful), window.to);
      // A merge that fails at once has fetched ahead for nothing, so it is tried less and less often.
      mergeIn = pause = counters.partition === partition ? 2 * pause : 1;
      continue;
    }
    for await (const source of walk.sources()) {
      // With several epochs, a partition must be finished in all of them before the next begins.
      const to = layout.locationsOf(range).length > 1 ? partition + 1 : window.to;
      if (yield* fetchFrom(reading, window, walk, [source], to))
        helpful.set(source.key.epoch, source.key.store);
      // The next partition starts again from the first epoch.
      if (counters.partition !== partition) break;
    }
  }
}

/**
 * Takes all that these copies can add, each partition from one after another, up to the first partition that they cannot
 * finish. It says whether they added anything.
 */
async function* fetchFrom(
  reading: Reading,
  { counters }: Window,
  walk: CopyWalk,
  sources: readonly Source[],
  to: number,
): AsyncGenerator<Batch[], boolean> {
  const { attempts } = reading.pinned;
  const rest = (): FetchInit => ({ partitions: { from: counters.partition, to }, ...counters.starts() });
  const cursors = sources.map((source) => new CopyCursor(reading, walk, source, rest, sources.length));
  const advanced = new Set<CopyCursor>();
  let taken: Batch[] = [];

  /** Takes what the chunks at hand have, and gives the cursor that must be refilled before more can be taken. */
  const takeAll = (): CopyCursor | undefined => {
    for (let at = 0, due; at < cursors.length && (due = counters.partition) !== undefined && due < to;) {
      const cursor = cursors[at]!;
      const batch = cursor.peek();
      if (!batch && !cursor.ended) return cursor;
      if (!batch || batch.partition > due) {
        at++;
        continue;
      }
      cursor.skip();
      if (!counters.take(attempts.find(batch.bytes, ATTEMPT_OFFSET), batch)) continue;
      taken.push(batch);
      if (!advanced.has(cursor)) walk.advanced(cursor.source);
      advanced.add(cursor);
      if (counters.partition !== due) at = 0;
    }
    return undefined;
  };

  try {
    for (let empty = takeAll(); empty || taken.length > 0; empty = takeAll()) {
      if (taken.length > 0) yield taken;
      taken = [];
      await empty?.refill();
    }
    for (const cursor of cursors) cursor.release();
    return advanced.size > 0;
  } finally {
    for (const cursor of cursors) await cursor.close();
  }
}
