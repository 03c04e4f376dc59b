import { newCopy, type Stream } from '../../src/storage/copies/copy.ts';
import { BatchList, type Row } from '../../src/storage/index/batch-list.ts';
import type { Plan } from '../../src/storage/read-batches.ts';

export type Entry = Omit<Row, 'stream'> & { readonly stream: Stream };

/** Gives streams of a copy that is in no store. Two attempts share each map. */
export function streamsOf(range: number, count: number): Stream[] {
  const copy = newCopy({ shuffle: 'shuffle', range, epoch: 1, store: 'store' }, '/disk');
  return Array.from({ length: count }, (_, index) =>
    copy.record({ attempt: String(index).repeat(32), map: index >> 1 }, [], 0, false),
  );
}

export function entryOf(stream: Stream, fields: Partial<Entry>): Entry {
  return {
    stream,
    partition: 0,
    number: 0,
    position: 0,
    offset: 0,
    sizeBytes: 48,
    fragment: false,
    ...fields,
  };
}

export function listFrom(entries: readonly Entry[]): Plan {
  const list = new BatchList();
  for (const entry of entries) list.add({ streams: [entry.stream] }, { ...entry, stream: 0 });
  return list as Plan;
}

export function entriesOf(list: BatchList): Entry[] {
  return list.rows().map((row) => ({
    stream: list.stream(row),
    partition: list.partition(row),
    number: list.number(row),
    position: list.position(row),
    offset: list.offset(row),
    sizeBytes: list.sizeBytes(row),
    fragment: list.isFragment(row),
  }));
}
