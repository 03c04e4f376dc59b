import { connect, openShuffle } from 'shoal';

// Deadlines far beyond the test's own, so that a timer left running fails it.
const config = {
  'rss.rpc.timeout': '1h',
  'rss.fetch.chunk.timeout': '1h',
  'rss.limit.inflight.timeout': '1h',
};

const app = await connect({ master: process.argv[2], name: 'close-and-end', config });
const created = await app.createShuffle({ maps: 2, partitions: 2 });
const shuffle = await openShuffle(created.handle, { config });

const committed = shuffle.writer(0);
committed.write(0, new Uint8Array(100_000));
await committed.commit();
shuffle.writer(1).write(0, new Uint8Array(100_000));

const unfinished = shuffle.read({ from: 0, to: 2 }, { maps: { from: 0, to: 1 } })[Symbol.asyncIterator]();
const [record] = (await unfinished.next()).value;
console.log(`read ${record.length} bytes`);

await shuffle.close();
await created.close();
await app.close();
