import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { MIB } from '#common/protocol/limits';
import type { Interval } from '#common/protocol/messages';
import { type ManifestView, readManifest } from '../manifest-format.ts';
import { Column, type Copy, MANIFESTS, type Selection, type Storage } from '../storage/index.ts';

/** Checking a manifest takes more heap than its bytes, so a read has at most this many. */
const CHUNK_BYTES = MIB / 2;

/** Reads the selected attempts' manifests, and visits each that is intact, once. */
export async function visitManifests(
  storage: Storage,
  copy: Copy,
  selection: Selection,
  use: (attempt: number, manifest: ManifestView) => void,
): Promise<void> {
  if (copy.streams.manifests === 0) return;
  const visited = new Column();
  for (const planned of (await storage.plan(copy, MANIFESTS, selection)).chunks(CHUNK_BYTES)) {
    // An attempt that was discarded since the plan was made may have left the pool.
    const chunk = planned.select(
      planned.rows().filter((row) => !copy.attempts.isDiscarded(planned.attempt(row))),
    );
    for (const [row, batch] of (await storage.readChecked(copy, chunk)).batches.entries()) {
      if (!batch || visited.get(chunk.attempt(row))) continue;
      visited.set(chunk.attempt(row), 1);
      use(chunk.attempt(row), readManifest(batch.bytes, BATCH_HEADER_BYTES));
    }
  }
}

/** Gives the runs of indexes that are marked. */
export function markedIntervals(marks: Uint8Array): Interval[] {
  const intervals: Interval[] = [];
  for (let from = marks.indexOf(1), to; from >= 0; from = marks.indexOf(1, to)) {
    to = marks.indexOf(0, from);
    intervals.push({ from, to: to < 0 ? (to = marks.length) : to });
  }
  return intervals;
}
