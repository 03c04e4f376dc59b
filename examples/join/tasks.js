import { open } from 'node:fs/promises';
import { hashPartition } from 'shoal';

const decoder = new TextDecoder();

const keyOf = (row) => row.split('\t', 1)[0];

/** Sends each row of a file to the partition of its key. A rerun writes the same, as a repair requires. */
export async function mapFile(shuffle, map, path) {
  const file = await open(path);
  const writer = shuffle.writer(map);
  try {
    for await (const row of file.readLines()) {
      if (row === '') continue;
      if (!writer.write(hashPartition(keyOf(row), shuffle.partitions), Buffer.from(row)))
        await writer.drain();
    }
    await writer.commit();
  } catch (error) {
    await writer.abort();
    throw error;
  }
}

/** The joined rows of one partition. They are returned together, because a read that throws is void. */
export async function joinPartition(left, right, partition) {
  const leftByKey = new Map();
  await forEachRow(left, partition, (key, row) => {
    if (!leftByKey.has(key)) leftByKey.set(key, []);
    leftByKey.get(key).push(row);
  });
  const joined = [];
  await forEachRow(right, partition, (key, row) => {
    for (const leftRow of leftByKey.get(key) ?? []) joined.push(`${leftRow}${row.slice(key.length)}\n`);
  });
  return joined.join('');
}

async function forEachRow(shuffle, partition, use) {
  for await (const batch of shuffle.read(partition)) {
    for (const record of batch) {
      const row = decoder.decode(record);
      use(keyOf(row), row);
    }
  }
}
