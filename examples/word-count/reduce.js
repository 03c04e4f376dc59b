import { openShuffle } from 'shoal';

const [handle, partition] = process.argv.slice(2);
let shuffle;
try {
  shuffle = await openShuffle(JSON.parse(handle));
  const decoder = new TextDecoder();
  const counts = new Map();
  for await (const batch of shuffle.read(Number(partition))) {
    for (const record of batch) {
      const word = decoder.decode(record);
      counts.set(word, (counts.get(word) ?? 0) + 1);
    }
  }
  // A read that throws is void, so nothing is printed until it has ended.
  process.stdout.write(Array.from(counts, ([word, count]) => `${word}\t${count}\n`).join(''));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await shuffle?.close();
}
