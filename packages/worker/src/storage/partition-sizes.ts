import type { CopyKey, PartitionSizes } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Copy } from './copy.ts';
import { listEntries } from './entries.ts';
import type { Storage } from './storage.ts';

/** Of sealed copies, with the size that each had then. */
const measured = new WeakMap<Copy, { readonly sizeBytes: number; readonly bytes: Promise<number[]> }>();
const recounts = new WeakMap<Copy, Promise<void>>();

/** What these copies hold of each of their partitions. One that is absent or cannot be read is left out. */
export async function measureCopies(storage: Storage, keys: readonly CopyKey[]): Promise<PartitionSizes[]> {
  const sizes: PartitionSizes[] = [];
  for (const key of keys) {
    const copy = storage.find(key);
    const bytes = copy?.partitions && copy.shuffle.store.loaded && (await measure(copy).catch(ignore));
    if (bytes) sizes.push({ key, bytes });
  }
  return sizes;
}

/** While this is true, an open copy's `partitionBytes` are too low. */
export function isBeingRecounted(copy: Copy): boolean {
  return recounts.has(copy);
}

/** Makes an open copy's `partitionBytes` right again, after other attempts have come to count. */
export function recount(copy: Copy): Promise<void> {
  let running = recounts.get(copy);
  if (running || !copy.counted.changed) return running ?? Promise.resolve();
  const { from, to } = copy.partitions!;
  // Pushes go on adding to it, and the index gives what came before them.
  const sizes = (copy.partitionBytes = new Float64Array(to - from));
  running = addUpIndex(copy)
    .then((bytes) => bytes.forEach((some, at) => (sizes[at]! += some)))
    .finally(() => recounts.delete(copy));
  recounts.set(copy, running);
  return running;
}

export async function measure(copy: Copy): Promise<number[]> {
  if (!copy.sealed) await recount(copy);
  if (!copy.sealed) return [...(copy.partitionBytes ?? [])];
  let known = measured.get(copy);
  if (known?.sizeBytes !== copy.sizeBytes || copy.counted.changed) {
    measured.set(copy, (known = { sizeBytes: copy.sizeBytes, bytes: addUpIndex(copy) }));
    known.bytes.catch(() => measured.delete(copy));
  }
  return known.bytes;
}

async function addUpIndex(copy: Copy): Promise<number[]> {
  const { counted } = copy;
  const span = copy.partitions!;
  const bytes = new Array<number>(span.to - span.from).fill(0);
  counted.changed = false;
  // No entry is kept, so memory does not grow with the copy.
  await listEntries(copy, span, ({ stream, partition, sizeBytes }) => {
    if (counted.includes(stream.map, stream)) bytes[partition - span.from]! += sizeBytes;
    return false;
  }).catch((error: unknown) => {
    counted.changed = true;
    throw error;
  });
  return bytes;
}
