import type { CopyKey, PartitionSizes } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { Copy } from './copy.ts';
import { listEntries } from './entries.ts';
import type { Storage } from './storage.ts';

/** Of sealed copies, with the size that each had then. */
const measured = new WeakMap<Copy, { readonly sizeBytes: number; readonly bytes: Promise<number[]> }>();

/** What these copies hold of each of their partitions. One that is absent or cannot be read is left out. */
export async function measureCopies(storage: Storage, keys: readonly CopyKey[]): Promise<PartitionSizes[]> {
  const sizes: PartitionSizes[] = [];
  for (const key of keys) {
    const copy = storage.find(key);
    const bytes = copy?.partitions && (await measure(copy).catch(ignore));
    if (bytes) sizes.push({ key, bytes });
  }
  return sizes;
}

function measure(copy: Copy): Promise<number[]> {
  if (!copy.sealed) return Promise.resolve([...(copy.partitionBytes ?? [])]);
  let known = measured.get(copy);
  if (known?.sizeBytes !== copy.sizeBytes) {
    measured.set(copy, (known = { sizeBytes: copy.sizeBytes, bytes: addUpIndex(copy) }));
    known.bytes.catch(() => measured.delete(copy));
  }
  return known.bytes;
}

async function addUpIndex(copy: Copy): Promise<number[]> {
  const span = copy.partitions!;
  const bytes = new Array<number>(span.to - span.from).fill(0);
  // No entry is kept, so memory does not grow with the copy.
  await listEntries(copy, span, ({ partition, sizeBytes }) => {
    bytes[partition - span.from]! += sizeBytes;
    return false;
  });
  return bytes;
}
