import { open } from 'node:fs/promises';
import { hashPartition, openShuffle } from 'shoal';

const WORD = /[\p{L}\p{M}\p{N}]+/gu;

const [handle, map, path] = process.argv.slice(2);
let shuffle;
try {
  shuffle = await openShuffle(JSON.parse(handle));
  const writer = shuffle.writer(Number(map));
  const file = await open(path);
  for await (const line of file.readLines()) {
    for (const word of line.toLowerCase().match(WORD) ?? []) {
      const record = Buffer.from(word);
      if (!writer.write(hashPartition(record, shuffle.partitions), record)) await writer.drain();
    }
  }
  // If an earlier attempt at this map has committed meanwhile, this one loses, and no word counts twice.
  await writer.commit();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await shuffle?.close();
}
