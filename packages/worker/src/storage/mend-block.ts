import { crc32 } from '@node-rs/crc32';
import { BLOCK_PREFIX_BYTES, decodeBlockPrefix, encodeBlock, entryAt, streamAt } from './block-format.ts';
import type { Block, Entry } from './copy.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/**
 * A running worker never reads a block's prefix and summary, so damage to them would show only at the next start.
 * They follow from the index and from what is in memory, so they are checked here, and written again if need be.
 */
export async function mendBlockHead({ id, store }: StoredShuffle, block: Block): Promise<void> {
  const { path, position } = block;
  const stored = Buffer.allocUnsafe(block.indexPosition - position);
  await store.io.read(path, [{ position, targets: [stored] }]);
  if (decodeBlockPrefix(stored)?.summaryCrc === crc32(stored.subarray(BLOCK_PREFIX_BYTES))) return;

  const entries: Entry[] = [];
  for (const [number, { entries: slots }] of block.pages.entries()) {
    const page = store.index.cached(block, number) ?? (await store.index.load(block, number));
    for (let slot = 0; slot < slots; slot++)
      entries.push(entryAt(block, page, slot, streamAt(block, page, slot)!));
  }
  const { head } = encodeBlock(id, entries);
  if (head.length !== stored.length)
    throw new Error(`the block at byte ${position} of ${path} cannot be mended`);
  await store.io.change((disk) => disk.write(path, position, [head]));
  await store.io.sync(path);
  store.log.warn(`mended the damaged head of the block at byte ${position} of ${path}`);
}
